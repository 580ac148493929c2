import json
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """To be read only."""
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-xf", HERE / "0.1.0.tar.xz", "-C", folder], check=True)
    return folder


@pytest.fixture
def released(unpacked, tmp_path):
    """A copy of the files that 0.1.0 wrote."""
    return shutil.copytree(unpacked, tmp_path / "released")


@pytest.fixture(scope="session")
def said():
    """What 0.1.0 said of those files."""
    return json.loads((HERE / "0.1.0.json").read_text(encoding="utf-8"))
