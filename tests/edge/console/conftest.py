import pytest

from tests.edge.console.floor import open_floor


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with open_floor(tmp_path_factory.mktemp("floor")) as floor:
        yield floor


@pytest.fixture
def floor(running):
    return running.reset()
