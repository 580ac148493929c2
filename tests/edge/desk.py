"""Records without a line: the test says what the gate would have reported."""

import itertools
import secrets
import tempfile
from functools import cache
from pathlib import Path

import tomli_w

from edge.config.sections import read_config
from edge.contracts.activity import Activity, Seen
from edge.contracts.outcome import CapturesSaved, NoOrder, Outcome, picture_stem
from edge.inspection.compact import write_pouch_picture, write_reject_picture
from edge.orders.fates import in_force
from edge.records import clock, schema
from edge.records.database import FILE
from edge.storage.store import Records
from hw.images import write_image
from hw.whole_file import write_whole
from models.verdict import Finding, Verdict
from tests.line.plant import settings
from tests.models import dots

GOOD = Verdict(0.4)
BAD = Verdict(2.0, (Finding("spot", outline=((8, 8), (24, 8), (24, 24))),))


@cache
def _new_database():
    with tempfile.TemporaryDirectory() as folder:
        schema.create(file := Path(folder, FILE))
        return file.read_bytes()


class Desk:
    """Starts with an open batch of the test kind "dots". `changes` go to the configuration's sections."""

    def __init__(self, folder, needs_order=False, **changes):
        self.file = folder / "station.toml"
        self.file.write_text(tomli_w.dumps(settings(**changes)), encoding="utf-8")
        self.config = read_config(self.file)
        if not (database := self.config.station.data / FILE).exists():
            database.parent.mkdir(0o700, parents=True, exist_ok=True)
            database.write_bytes(_new_database())
        self.open()
        self.recipe = dots.recipe(needs_order)
        write_whole(self.records.folder / "recipes" / f"{self.recipe.version}.recipe", self.recipe.to_bytes())
        self.records.recipes.activate("dots", self.recipe.version, "dots", "engineer", "", needs_order)
        self.start_batch("L1")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.records.close()

    def open(self):
        self.records, self.run, self._numbers = Records(self.config), secrets.token_hex(6), itertools.count(1)
        return self.records.runs.begin(self.run)

    def kill_and_restart(self):
        self.records.close()
        return self.open()

    def start_batch(self, lot):
        self.batch = self.records.batches.start(lot, "dots", self.recipe.version, "operator").id
        self.activity = Activity("batch", self.recipe.version, self.batch)

    @property
    def counts(self):
        return self.records.parts.totals(self.batch).batch

    def new_part(self):
        return f"{self.run}-{next(self._numbers)}"

    def see(self, activity=None):
        part = self.new_part()
        self.records.parts.record([Seen(part, activity or self.activity)])
        return part

    def outcome(self, part, verdict=GOOD, activity=None, **fields):
        activity = activity or self.activity
        passed = verdict is not None and verdict.passed and activity.mode == "batch"
        reasons = verdict.reasons if verdict else ("late",)
        usual = {"at": clock.now(), "fate": "passed" if passed else "rejected", "reasons": reasons, "latency_ms": 5.0}
        return Outcome(part, activity, verdict=verdict, **(usual | fields))

    def finish(self, part, verdict=GOOD, activity=None, **fields):
        self.records.parts.record([self.outcome(part, verdict, activity, **fields)])
        return part

    def send(self, *verdicts, activity=None, **fields):
        parts = [self.new_part() for _ in verdicts]
        outcomes = [
            self.outcome(part, verdict, activity, **fields) for part, verdict in zip(parts, verdicts, strict=True)
        ]
        self.records.parts.record([Seen(part, activity or self.activity) for part in parts] + outcomes)
        return parts

    def scan(self, pouch, verdict=GOOD):
        """A pouch claims its order and is judged. Returns the part, and the order or the reason for having none."""
        part = self.see()
        order = self.records.orders.claim(pouch, part)
        if isinstance(order, NoOrder):
            return self.finish(part, Verdict.uninspected(order.reason), pouch=pouch), order.reason
        return self.finish(part, verdict, pouch=pouch, order=order), order

    def order(self, *rows):
        return self.records.orders.add(
            "\n".join(["pouch,item,quantity,action", *rows, ""]).encode(), "orders.csv", "user"
        )

    def pouch(self, number):
        """The order in force."""
        return in_force(self.records.pharmacy.fates.of_number(number))

    def decide(self, number, decision, why="looked", pharmacist=True):
        user = "pharmacist" if pharmacist else "technician"
        return self.records.reviews.decide(self.pouch(number).revision, decision, user, why, pharmacist)

    def strip(self, number=1):
        found = self.records.strips.get(number)
        return found.on_hold, found.pouches

    def photograph(self, part, announce=True, score=1.5, kind="reject"):
        write = {"small": write_reject_picture, "pouch": write_pouch_picture}.get(kind, write_image)
        file = write(Path(f"{picture_stem(self.records.captures.folder, part, kind)}-0"), dots.capture(score))
        if announce:
            self.records.parts.record([CapturesSaved(part, (file,), kind, self.recipe.manifest.needs_order)])
        return file
