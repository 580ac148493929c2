import re
import subprocess
import sys

import pytest

from hw.sim.wire import spare_port


@pytest.fixture
def no_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))


def test_with_no_pretrained_filters_the_demo_says_so_and_its_counts_are_its_bins(no_hub):
    command = [sys.executable, "-m", "tools", "demo", "--seconds", "3", "--port", str(spare_port())]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "print only" in result.stdout
    seen, passed, unknown, good_bin = (
        int(re.search(rf"{name} (\d+)", result.stdout)[1]) for name in ("Seen", "passed", "unknown", "Good bin:")
    )
    assert seen > 0
    assert passed <= good_bin <= passed + unknown
