import pytest

from tests.edge.desk import Desk


@pytest.fixture
def desk(tmp_path):
    with Desk(tmp_path, mqtt={"broker": "mqtt://127.0.0.1"}) as desk:
        yield desk


@pytest.fixture
def pharmacy(tmp_path):
    with Desk(tmp_path, needs_order=True, mqtt={"broker": "mqtt://127.0.0.1"}) as desk:
        yield desk


@pytest.fixture(autouse=True)
def commands_do_not_wait_for_a_desk(request, monkeypatch):
    """Unlike a station, it records their audit entries only when the test calls `tidy`."""
    if "desk" in request.fixturenames:
        monkeypatch.setattr("edge.records.handover.PATIENCE_S", 0)
