"""The batch report: one printable HTML file."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path

from edge.contracts.alarms import ALARMS
from edge.records.stored_parts import StoredPart
from edge.reports.batch_record import read_batch_record
from edge.reports.part_pictures import part_picture
from edge.reports.templating import templates_in
from edge.reports.trend import axis_top, bars
from edge.storage.recipe_files import RecipeFiles
from edge.storage.store import Records
from hw.images import UnreadableImage
from models.pictures import as_jpeg
from models.refusal import Refusal
from models.verdict import Verdict
from models.wording import describe_all

MOST_ROWS = 200  # of each list; the CSV has them all
MOST_PICTURES = 12
PICTURE_SIDE = 640


def batch_report(records: Records, identity: str) -> str:
    with records.database.snapshot():
        record = read_batch_record(records, identity)
        rejects = records.stored.rejects(limit=MOST_ROWS, batch=identity)[::-1]
        decisions = {part.part: records.reviews.decision_on(part.part) for part in rejects}
        entries = list(islice(records.audit.entries(record.batch.first_entry, record.batch.last_entry), MOST_ROWS))
        examples = records.stored.examples(identity, MOST_PICTURES)
    return _TEMPLATES.get_template("batch.html").render(
        **vars(record),
        reconciled=record.reconciled,
        faults=sum(ALARMS[alarm.code].fault for alarm in record.alarms),
        station=records.config.station,
        bars=bars(record.minutes),
        rejects=rejects,
        decision_on=decisions,
        entries=entries,
        pictures=list(_pictures(records, examples)),
    )


def _pictures(records: Records, parts: list[StoredPart]) -> Iterator[tuple[StoredPart, list[str], bytes]]:
    """Each part with its findings in words and its marked picture. What cannot be read is left out."""
    for version, judged in groupby(sorted(parts, key=lambda part: part.recipe or ""), lambda part: part.recipe):
        try:
            inspector = RecipeFiles(records.folder).inspector(str(version))
        except Refusal:
            continue
        names = inspector.recipe.manifest.item_names
        for part in judged:
            verdict = part.verdict or Verdict(None)
            view = next((each.view for each in verdict.findings if each.view < len(part.views)), 0)
            try:
                marked = as_jpeg(part_picture(part, view, inspector), PICTURE_SIDE)
            except UnreadableImage:
                continue
            yield part, describe_all(verdict.findings, names), marked


def _time(at: datetime | None, synchronised: bool = True) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}{'' if synchronised else ' †'}" if at else ""


_TEMPLATES = templates_in(Path(__file__).parent / "templates", time=_time)
_TEMPLATES.globals.update(ALARMS=ALARMS, MOST_ROWS=MOST_ROWS, axis_top=axis_top)
