import shlex
import sys
from pathlib import Path

import pytest

from hw.whole_file import write_whole
from tests.models import dots
from tools import cli


@pytest.fixture
def pillsight(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a folder with two recipes. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    for name, value in {**dots.ENVIRONMENT, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)
    write_whole(Path("plain.recipe"), dots.recipe().to_bytes())
    write_whole(Path("ordered.recipe"), dots.recipe(needs_order=True).to_bytes())

    def run(command):
        monkeypatch.setattr(sys, "argv", ["pillsight", *shlex.split(command)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run
