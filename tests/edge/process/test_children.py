import os
import subprocess
import sys

import pytest

from edge.process.children import python_command
from tests.line.plant import Plant
from tests.models import dots


def test_a_users_own_modules_in_the_working_directory_are_never_imported(tmp_path):
    decoys = ["models", "tools", "edge", "hw", *["pickle"] * (sys.version_info >= (3, 11))]
    for name in decoys:
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('the decoy {name} was imported')")
    with Plant(tmp_path, station={"recipe": None}) as plant:
        command = python_command("edge", "run", plant.file, "--seconds", "0")
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"} | dots.ENVIRONMENT
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ran.returncode, "decoy" in ran.stderr) == (0, False), ran.stderr


@pytest.mark.parametrize("package", ["edge", "tools"])
def test_neither_program_lets_linear_algebra_take_every_core(package):
    program = f"""
from {package} import cli
@cli.app.command()
def threads():
    import numpy, threadpoolctl
    print(*(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
cli.main()
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "4"}
    assert subprocess.check_output([sys.executable, "-c", program, "threads"], env=environment).split() == [b"1"]
