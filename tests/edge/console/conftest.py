import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import Error, sync_playwright

from tests.edge.console.browser import SIZES, Person
from tests.edge.console.floor import open_floor

CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first has no windows to draw


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with open_floor(tmp_path_factory.mktemp("floor")) as floor:
        yield floor


@pytest.fixture
def floor(running):
    return running.reset()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, CHROMIUMS)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def person(request, browser, floor):
    context = browser.new_context(viewport=SIZES[request.param], has_touch=request.param == "touch")
    problems = []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    context.on("request", lambda sent: sent.url.startswith((floor.url, "data:")) or problems.append(sent.url))
    yield Person(context.new_page(), floor.url, request.param)
    # Closing a context in the middle of a navigation can hang for ever, so it is left empty until the browser closes.
    for page in context.pages:
        with suppress(Error):
            page.goto("about:blank")
    assert problems == []
