"""How both programs run: a refusal is a message and exit status 2."""

import atexit
import gc
import getpass
import io
import os
import sys
from typing import Annotated

import typer

from hw.errors import HardwareError
from models.refusal import Refusal


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"Pillsight {version('pillsight')}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")]


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def local_user() -> str:
    """Who the audit trail names for what is done at the station's own terminal."""
    return f"local user {getpass.getuser()}"


def run(app: typer.Typer) -> None:
    _set_up_interpreter()
    try:
        app()
    except (Refusal, HardwareError) as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"{error.filename or 'Error'}: {error.strerror or error}. Check it and try again.", file=sys.stderr)
        sys.exit(2)


def _set_up_interpreter() -> None:
    """Before numpy is imported, which is when its threads start. Child processes inherit the environment."""
    os.environ["PYTHONSAFEPATH"] = "1"  # so that a starting worker imports nothing from the working directory
    # Each core gets whole captures instead. Idle BLAS threads spin, and would take the gate's core and services'.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    atexit.register(gc.freeze)  # spares the collector a last walk through every module
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to stop
