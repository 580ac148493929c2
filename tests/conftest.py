import faulthandler
import os
from pathlib import Path

import pytest
from hypothesis import settings

from edge.process.memory import loading_for_good
from tests import once

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REAL_STDERR = pytest.StashKey[int]()
LONG_FOLDERS = ("tests/models/", "tests/tools/", "tests/line/", "tests/edge/console/")


def pytest_configure(config):
    config.stash[REAL_STDERR] = os.dup(2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports every library, whose objects the garbage collector would walk again and again."""
    with loading_for_good():
        return (yield)


def pytest_collection_modifyitems(items):
    """Long files go first, so that no process ends late. Their names mix those that compute with those that wait."""
    items.sort(key=lambda item: (not item.nodeid.startswith(LONG_FOLDERS), item.path.name, item.path))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """pytest stops its timer when a test fails, which is just when a teardown may hang."""
    if timeout_s := float(item.config.getini("faulthandler_timeout")):
        faulthandler.dump_traceback_later(timeout_s, file=item.config.stash[REAL_STDERR], exit=True)


@pytest.fixture(scope="session")
def shared():
    """The real photographs and independent generators, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared, with the real photographs, is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _folder_of_the_run(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    once.folders.append(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)
