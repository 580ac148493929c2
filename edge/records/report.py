"""The batch report: one printable HTML file."""

import base64
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import groupby, islice
from pathlib import Path

import cv2
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from edge.alarms import ALARMS
from edge.records.batch_record import read_batch_record
from edge.records.store import Records
from edge.records.stored_parts import StoredPart
from edge.records.trend import axis_top, bars
from hw.images import UnreadableImage, read_image
from models.inspector import Inspector
from models.marking import describe, mark
from models.recipe import read_recipe
from models.refusal import Refusal
from models.verdict import Picture, Verdict

MOST_ROWS = 200  # of each list; the CSV has them all
MOST_PICTURES = 12
PICTURE_SIDE = 640
JPEG_QUALITY = 85


def batch_report(records: Records, identity: str) -> str:
    with records.database.snapshot():
        record = read_batch_record(records, identity)
        rejects = records.stored.rejects(limit=MOST_ROWS, batch=identity)[::-1]
        decisions = {part.part: records.reviews.decision_on(part.part) for part in rejects}
        entries = list(islice(records.audit.entries(record.batch.first_entry, record.batch.last_entry), MOST_ROWS))
        examples = records.stored.examples(identity, MOST_PICTURES)
    return _template().render(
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


def _pictures(records: Records, parts: list[StoredPart]) -> Iterator[tuple[StoredPart, list[str], str]]:
    """Each part with its findings in words and its marked picture. What cannot be read is left out."""
    for version, judged in groupby(sorted(parts, key=lambda part: part.recipe or ""), lambda part: part.recipe):
        try:
            inspector = Inspector(read_recipe(records.folder / "recipes" / f"{version}.recipe"))
        except Refusal:
            continue
        names = inspector.recipe.manifest.item_names
        for part in judged:
            verdict = part.verdict or Verdict(None)
            view = next((each.view for each in verdict.findings if each.view < len(part.files)), 0)
            try:
                picture = inspector.picture(read_image(part.files[view]))
            except UnreadableImage:
                continue
            findings = [describe(finding, names) for finding in verdict.findings]
            yield part, list(dict.fromkeys(findings)), _jpeg(mark(picture, verdict, names, view))


def _jpeg(picture: Picture) -> str:
    scale = min(1, PICTURE_SIDE / max(picture.shape[:2]))
    small = cv2.cvtColor(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    return base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()).decode()


def _time(at: datetime | None, synchronised: bool = True) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}{'' if synchronised else ' †'}" if at else ""


@cache
def _template() -> Template:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(time=_time, number="{:,}".format, words=lambda code: code.replace("_", " ").capitalize())
    return templates.get_template(
        "report.html", globals={"ALARMS": ALARMS, "MOST_ROWS": MOST_ROWS, "axis_top": axis_top}
    )
