"""`doctor`, `selftest` and `calibrate`."""

import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.line import ConfigFile
from edge.commands.program import local_user, printable

app = typer.Typer()

INSTALLED_CONFIG = Path("/etc/pillsight/station.toml")


@app.command()
def doctor(
    file: Annotated[Path | None, typer.Argument(metavar="[STATION.toml]", help="By default the installed one.")] = None,
    bundle: Annotated[Path | None, typer.Option(help="Where to write it. By default, a new temporary file.")] = None,
) -> None:
    """Examine this board, say what to change, and write a bundle for a bug report. Exits with 1 if anything must."""
    from itertools import chain

    from edge.commissioning.doctor.bundle import bundle as make_bundle
    from edge.commissioning.doctor.examination import examine, read_any_config
    from hw.whole_file import write_whole

    installed = INSTALLED_CONFIG if INSTALLED_CONFIG.exists() else None
    config, first = read_any_config(file or installed)
    lines, changes = [], 0
    for subject, (state, text) in chain((("configuration", each) for each in first), examine(config)):
        lines.append(f"{state:<8}{subject}: {printable(text)}")
        print(lines[-1], flush=True)
        changes += state == "CHANGE"
    if bundle is None:
        with tempfile.NamedTemporaryFile(prefix="pillsight-doctor-", suffix=".zip", delete=False) as new:
            bundle = Path(new.name)
    write_whole(bundle, make_bundle(config, "\n".join(lines)))
    bundle.chmod(0o644)  # under sudo it belongs to the station's user, and the person must be able to send it
    print(f"{changes} to change." if changes else "Nothing must change.", f"For a bug report, send {bundle}")
    raise typer.Exit(1 if changes else 0)


@app.command()
def selftest(
    file: ConfigFile,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Ask nothing. The belt must be empty, and its drive off.")
    ] = False,
) -> None:
    """Exercise each pin, lamp and camera. Stop the station first. Exits with 1 if anything fails."""
    from edge.commissioning.attendant import attended
    from edge.commissioning.check import read_safe_config
    from edge.commissioning.selftest import selftest

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the pins are closed
    failures = 0
    with attended(read_safe_config(file), by_person=not unattended) as (config, attendant):
        for state, subject, detail in selftest(config, attendant):
            print(f"{state:<9}{subject}: {detail}", flush=True)
            failures += state == "FAILED"
    print(f"{failures} failed." if failures else "Nothing failed.")
    raise typer.Exit(1 if failures else 0)


@app.command()
def calibrate(
    file: ConfigFile,
    product: Annotated[str | None, typer.Option(help="Without it, all that have no calibration of their own.")] = None,
    width_mm: Annotated[float | None, typer.Option(help="The width of the whole view, where parts lie.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Return to the calibration before the last.")] = False,
) -> None:
    """Take dark and white references for each band, and the scale. Stop the station first."""
    from edge.commissioning.attendant import attended
    from edge.commissioning.calibrate import able_to_shoot, calibrate, undo_calibration
    from edge.commissioning.check import read_safe_config
    from edge.config.devices import calibration_path
    from edge.config.sections import require_name
    from models.refusal import Refusal

    config = read_safe_config(file)
    if product is not None:
        require_name(product)
    if undo:
        undo_calibration(config, product, local_user())
        print("The last calibration is undone.")
        return
    if width_mm is None and config.product_named(product).mm_per_px:
        raise Refusal("This product sets mm_per_px, so it needs the scale. Give --width-mm.")
    if width_mm is not None and not 0 < width_mm < float("inf"):
        raise Refusal("--width-mm must be more than 0. Lay a rule across the view, and read it off.")
    with attended(able_to_shoot(config), by_person=True) as (config, attendant):
        calibrate(config, attendant, product, width_mm, local_user())
    print(f"Saved {calibration_path(config, product)}. Teach again any recipe that was taught here uncalibrated.")
