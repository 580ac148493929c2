"""Runs a station that kills itself, gate and inspection with it, at one step of a deployment.

Usage: python -m tests.line.doomed STEP run STATION.toml. A step is the return from a function: give its name, or
its number among all the steps.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

from edge.cli import main
from edge.records.audit import STATION_USER
from edge.services.station import Station

FILES = {"station.py", "recipe_loader.py", "recipe_files.py", "recipes.py", "batches.py", "audit.py"}


def die_at(step):
    numbers = itertools.count(1)

    def watch(frame, event, function):
        if event == "return" and Path(frame.f_code.co_filename).name in FILES:
            name = frame.f_code.co_name
        elif event == "c_return" and function in (os.fsync, os.replace):
            name = function.__name__
        else:
            return
        if step in (name, str(next(numbers))):
            os.killpg(os.getpid(), signal.SIGKILL)  # all at once, or the station could record the others' end

    return watch


if __name__ == "__main__":
    step, deploy = sys.argv.pop(1), Station.deploy

    def doomed_deploy(station, recipe, name, user, why=""):
        sys.setprofile(None if user == STATION_USER else die_at(step))
        try:
            deploy(station, recipe, name, user, why)
        finally:
            sys.setprofile(None)

    Station.deploy = doomed_deploy
    os.setpgrp()
    main()
