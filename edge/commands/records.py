"""Commands on a station's records. All but `restore` work beside the running station."""

import signal
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.line import ConfigFile
from edge.commands.program import local_user, printable
from models.refusal import Refusal

if TYPE_CHECKING:
    from edge.storage.store import Records

app = typer.Typer()

Archive = Annotated[Path, typer.Argument(metavar="BACKUP.zip")]
Batch = Annotated[str | None, typer.Option(help="A batch's identity or lot number. Without it, the latest batch.")]


@app.command()
def backup(station: ConfigFile, archive: Archive) -> None:
    """Copy the whole data folder into one file."""
    from edge.storage.backup import back_up

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the unfinished copy is removed
    with closing(_open(station)) as records:
        print(f"Backed up {back_up(records, archive):,} files to {archive}.")


@app.command()
def restore(station: ConfigFile, archive: Archive) -> None:
    """Put a backup in place of the data folder's content, which is set aside. Stop the station first."""
    from edge.access.restoring import keep_present_secrets
    from edge.config.sections import read_config
    from edge.storage import backup

    notes = backup.restore(read_config(station), archive, local_user(), keep_present_secrets)
    print(f"Restored {archive}.", *notes, sep="\n")


@app.command()
def report(
    station: ConfigFile,
    out: Annotated[Path, typer.Option(help="An .html file for the report, or a .csv file for its data.")],
    batch: Batch = None,
    lot: Annotated[str | None, typer.Option(help="Write this lot's record instead, with all its batches.")] = None,
) -> None:
    """Write a batch's report, or a lot's record."""
    if out.suffix.lower() not in (".html", ".csv"):
        raise Refusal(f"{out} names no format. End it with .html or .csv.")
    if batch and lot:
        raise Refusal("Give either --batch or --lot.")
    as_csv = out.suffix.lower() == ".csv"
    with closing(_open(station)) as records:
        subject, text = _lot_text(records, lot, as_csv) if lot else _batch_text(records, batch, as_csv)
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w", encoding="utf-8", newline="") as file:
            file.writelines(text)
    print(f"Wrote {subject} to {out}.")


def _batch_text(records: "Records", name: str | None, as_csv: bool) -> tuple[str, Iterable[str]]:
    identity = records.batches.named(name).id
    if as_csv:
        from edge.reports.export import batch_csv

        return f"batch {identity}", batch_csv(records, identity)
    from edge.reports.batch_report import batch_report

    return f"batch {identity}", [batch_report(records, identity)]


def _lot_text(records: "Records", lot: str, as_csv: bool) -> tuple[str, Iterable[str]]:
    from edge.quality.lot_record import read_lot_record
    from edge.quality.lot_report import lot_csv, lot_report

    record = read_lot_record(records, lot)
    return f"lot {record.lot}", lot_csv(records, record) if as_csv else [lot_report(records, record)]


@app.command()
def captures(
    station: ConfigFile, out: Annotated[Path, typer.Option(help="A new folder.")], batch: Batch = None
) -> None:
    """Copy a batch's kept captures out, laid out for `pillsight evaluate` and `teach`."""
    from edge.reports.export import export_captures

    if out.exists() and any(out.iterdir()):
        raise Refusal(f"{out} is not empty. Choose a new folder.")
    with closing(_open(station)) as records:
        print(f"Copied {export_captures(records, records.batches.named(batch).id, out):,} captures to {out}.")


@app.command()
def verify(
    station: ConfigFile,
    seal: Annotated[
        str | None, typer.Option(help="An earlier seal, from a report or MQTT, that the trail must hold.")
    ] = None,
) -> None:
    """Check the database, the audit trail and all that was signed. The exit status is 1 if any is not intact."""
    from edge.quality.verification import signature_problems
    from edge.records.database import Damaged
    from edge.records.integrity import require_sound

    with ExitStack() as opened:
        try:
            records = opened.enter_context(closing(_open(station)))
            with records.database.snapshot() as reader:
                require_sound(reader)
        except Damaged as damage:
            print(damage)
            raise typer.Exit(1) from damage
        verification = records.audit.verify(seal)
        if verification.problem:
            print(f"The audit trail is not intact. {verification.problem}")
            raise typer.Exit(1)
        if problems := signature_problems(records):
            print("What was signed is not intact.", *map(printable, problems), sep="\n")
            raise typer.Exit(1)
        if signatures := len(records.signatures.all()):
            print(f"Signatures that still fit what was signed: {signatures:,}.")
        print(f"The audit trail's {verification.entries:,} entries are intact. Seal: {records.audit.seal()}")


def _open(station: Path) -> "Records":
    from edge.config.sections import read_config
    from edge.records.database import FILE
    from edge.storage.store import Records

    config = read_config(station)
    if not (config.station.data / FILE).exists():
        raise Refusal(f"{config.station.data} holds no records. Check station.data, or run the station first.")
    return Records(config, beside=True)
