"""A person at the console, in Chromium. Set PILLSIGHT_SCREENSHOTS to a folder to keep a picture of every screen."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from tests.edge.console.floor import PASSWORD

SIZES = {"touch": {"width": 800, "height": 480}, "desktop": {"width": 1366, "height": 768}}
SMALLEST_TARGET_PX = 48
LAYOUT_FAULTS = """smallest => {
  const top = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  const shown = selector => [...top.querySelectorAll(selector)].filter(each => each.checkVisibility());
  const small = each => Math.min(each.offsetWidth, each.offsetHeight) < smallest;
  const spills = each => each.scrollWidth > each.clientWidth + 1;
  const scrolls = each => each.scrollHeight > each.clientHeight + 1;
  return [
    ...shown("button, .button, input:not([type=radio], [type=checkbox]), nav a").filter(small),
    ...[top, ...shown("main, button, .banner, .banner h1, .tile")].filter(spills),
    ...[top, ...shown("main:not(.list)")].filter(scrolls),
  ].map(each => each.outerHTML.slice(0, 120));
}"""
# As a barcode reader types, however busy this machine is.
KEYS_IN_ONE_GO = """keys => {
  for (const key of keys) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
}"""

expect.set_options(timeout=30_000)


class Person:
    def __init__(self, page, url, size):
        self.page, self.url, self.size = page, url, size

    def press(self, name, role="button"):
        self._wait_until_done()
        place = self.page.locator("dialog[open]").last if self.page.locator("dialog[open]").count() else self.page
        self.use(place.get_by_role(role, name=name).first)

    def use(self, control):
        self._wait_until_done()
        control.tap() if self.size == "touch" else control.click()

    def open(self, address):
        """A live page may itself be leaving just then, which interrupts the first try."""
        try:
            self.page.goto(address)
        except Error:
            self.page.wait_for_load_state()
            self.page.goto(address)

    def go(self, *links):
        for link in links:
            with self.page.expect_navigation():
                self.press(link, "link")

    def fill(self, label, text):
        self.page.get_by_label(label).filter(visible=True).first.fill(text)

    def reader_types(self, *keys):
        self.page.evaluate(KEYS_IN_ONE_GO, list(keys))

    def log_in(self, name, password=PASSWORD, here=False):
        if not here:
            self.open(self.url)
        self.fill("Name", name)
        self.fill("Password", password)
        self.press("Log in")

    def sees(self, text, within="body", screen=None):
        """State must be there in words. A named screen must also fit its display, and suit a gloved finger."""
        expect(self.page.locator(within).get_by_text(text).filter(visible=True).first).to_be_visible()
        if screen:
            assert self.layout_faults(screen) == []

    def layout_faults(self, screen):
        if folder := os.environ.get("PILLSIGHT_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{self.size}-{screen}.png")
        return self.page.evaluate(LAYOUT_FAULTS, SMALLEST_TARGET_PX)

    def sees_picture(self, selector):
        expect(self.page.locator(selector).first).not_to_have_js_property("naturalWidth", 0)

    def _wait_until_done(self):
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)  # a busy form ignores a second tap


def at_both_sizes(usual):
    """The day at a person's usual screen is in every run, and at the other in the long one."""
    sizes = [pytest.param(size, marks=() if size == usual else pytest.mark.slow) for size in SIZES]
    return pytest.mark.parametrize("person", sizes, indirect=True)


def on_screen(size):
    return pytest.mark.parametrize("person", [size], indirect=True)
