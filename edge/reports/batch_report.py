"""The batch report: one printable HTML file."""

from collections.abc import Iterator
from itertools import groupby, islice

from edge.records.stored_parts import StoredPart
from edge.reports.batch_record import faults_in_words, read_batch_record
from edge.reports.paper import render_report
from edge.reports.part_pictures import part_picture
from edge.reports.trend import bars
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
        fates = {part.part: records.reviews.fate_of(part.part) for part in rejects}
        entries = list(islice(records.audit.entries(record.batch.first_entry, record.batch.last_entry), MOST_ROWS))
        examples = records.stored.examples(identity, MOST_PICTURES)
    return render_report(
        "batch.html",
        MOST_ROWS,
        **vars(record),
        reconciled=record.reconciled,
        faults=faults_in_words(record.alarms, record.most_taken_back),
        station=records.config.station,
        bars=bars(record.minutes),
        rejects=rejects,
        pouch_fates=fates,
        entries=entries,
        pictures=list(marked_pictures(records, examples)),
    )


def marked_pictures(records: Records, parts: list[StoredPart]) -> Iterator[tuple[StoredPart, list[str], bytes]]:
    """Each part with its findings in words and its marked picture. What cannot be read is left out.

    So are pictures that may name a patient, since a report is for people outside the pharmacy too.
    """
    parts = [part for part in parts if not records.shows_patients(part.recipe)]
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
