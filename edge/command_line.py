"""How both programs run: a refusal is a message and exit status 2."""

import sys

import typer

from hw.errors import HardwareError
from models.refusal import Refusal


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def run(app: typer.Typer) -> None:
    try:
        app()
    except (Refusal, HardwareError) as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"{error.filename or 'Error'}: {error.strerror or error}. Check it and try again.", file=sys.stderr)
        sys.exit(2)
