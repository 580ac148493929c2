"""Whatever happens, every view of a pouch agrees, and no released strip has an unsettled pouch."""

import csv
import random
from collections import Counter

import pytest

from edge.contracts.outcome import NoOrder
from edge.orders.pouch import HOLDING, STATE_WORDS
from edge.orders.search import Query
from edge.records.database import CannotRecord
from edge.reports.export import batch_csv
from models.refusal import Refusal
from models.verdict import Verdict
from tests.edge.desk import BAD, GOOD, Desk

ALL = 10**6


class Day:
    """Acts at random, and keeps its own account of what was cleared and what is owed."""

    def __init__(self, desk, seed):
        self.desk, self.random = desk, random.Random(seed)
        self.numbers, self.in_flight, self.shown = ["1", "2", "3"], [], []
        self.cleared = {}
        """By pouch: the order that it last passed against, or was accepted against."""

        self.unanswered = set()
        """The scans that did not pass, and that no decision has followed."""

        self.met = Counter()

    def pouches(self):
        return self.desk.records.pharmacy.fates.where("true")

    def number(self):
        return self.random.choice(self.numbers[-4:])

    def upload(self):
        if self.random.random() < 0.3:
            self.numbers.append(str(len(self.numbers) + 1))
        actions = ["", "", "", "replace", "cancel"]
        numbers = dict.fromkeys(self.number() for _ in range(self.random.randint(1, 2)))
        self.desk.order(*(f"{n},{self.random.choice('ab')},1,{self.random.choice(actions)}" for n in numbers))

    def arrive(self):
        part, number = self.desk.see(), self.number()
        self.in_flight.append((part, number, self.desk.records.orders.claim(number, part)))

    def land(self):
        if not self.in_flight:
            return
        part, number, order = self.in_flight.pop(0)
        verdict = Verdict.uninspected(order.reason) if isinstance(order, NoOrder) else self.random.choice([GOOD, BAD])
        self.desk.finish(part, verdict, pouch=number, order=None if isinstance(order, NoOrder) else order)
        if verdict.passed:
            self.cleared[self.desk.records.pharmacy.fates.of_part(part).id] = order
        else:
            self.unanswered.add(part)

    def scan(self):
        self.arrive()
        self.land()

    def decide(self):
        """Often on a page that was opened a while ago."""
        pouches = self.pouches()
        self.shown = [*self.shown[-1:], *[each for each in pouches if each.state in HOLDING][:2], *pouches[-1:]]
        if not self.shown:
            return
        pouch, decision = (
            self.random.choice(self.shown),
            self.random.choice(["accept", "repair", "discard", "duplicate"]),
        )
        history = self.desk.records.pharmacy.fates.history(pouch.id)
        if self.desk.records.reviews.decide(pouch.revision, decision, "ada", "why", self.random.random() < 0.8):
            self.met[decision] += 1
            self.unanswered -= {event.part for event in history if event.id <= pouch.revision}
            if decision == "accept":
                self.cleared[pouch.id] = pouch.items

    def settle(self):
        if disputes := self.desk.records.disputes.page():
            dispute, keep = self.random.choice(disputes), self.random.choice(["newer", "earlier"])
            assert self.desk.records.disputes.settle(dispute.revision, dispute.newer.pouch, keep, "ada")

    def send_out(self):
        self.desk.records.strips.leave(self.random.randint(1, len(self.numbers) * 3), "ada")

    def restart(self):
        self.desk.kill_and_restart()
        self.unanswered |= {part for part, _, _ in self.in_flight}
        self.in_flight.clear()

    def step(self):
        acts = {self.upload: 5, self.arrive: 1, self.land: 2, self.scan: 6, self.decide: 14, self.settle: 5}
        acts |= {self.send_out: 1, self.restart: 0.3}
        [act] = self.random.choices(list(acts), list(acts.values()))
        try:
            act()
        except Refusal as refusal:
            assert not isinstance(refusal, CannotRecord)

    def check_views(self):
        records = self.desk.records
        fates, pouches = records.pharmacy.fates, {pouch.id: pouch for pouch in self.pouches()}
        for number in self.numbers:
            found = records.pharmacy.search.find(Query(pouch=number), limit=ALL)
            assert found[::-1] == [pouch for pouch in pouches.values() if pouch.pouch == number]
            assert sum(pouch.current for pouch in found) == any(pouch.strip for pouch in found)
        for pouch in pouches.values():
            assert pouch.state == "claimed" or fates.history(pouch.id)[-1].state == pouch.state
            assert not pouch.part or records.reviews.fate_of(pouch.part).startswith(STATE_WORDS[pouch.state])
        assert {each.id for each in records.reviews.queue(limit=ALL)} == {
            pouch.id for pouch in pouches.values() if pouch.state == "review"
        }
        assert all(each.state_now == pouches[each.pouch_id].state for each in records.reviews.decided())
        sides = {side.id for each in records.disputes.page(limit=ALL) for side in (each.earlier, each.newer)}
        assert {pouch.id for pouch in pouches.values() if pouch.state in ("conflict", "reused")} <= sides
        reported = csv.DictReader("".join(batch_csv(records, self.desk.batch)).splitlines())
        assert Counter((row["pouch"], row["result"]) for row in reported if row["record"] == "pouch") == Counter(
            (pouch.pouch or "", pouch.state)
            for pouch in pouches.values()
            if any(event.batch for event in fates.history(pouch.id))
        )

    def check_strips(self):
        records = self.desk.records
        strips = records.strips.page(limit=ALL)
        listed = {strip.id for strip in strips}
        owed = {pouch.id for part in self.unanswered if (pouch := records.pharmacy.fates.of_part(part))}
        assert all(pouch.strip in listed for pouch in self.pouches() if pouch.strip and pouch.state == "waiting")
        assert records.strips.held() == sum(strip.on_hold for strip in strips)
        for strip in strips:
            pouches = records.strips.pouches(strip.id)
            assert strip.pouches == Counter(pouch.state for pouch in pouches)
            results = list(csv.DictReader(records.pharmacy.results.as_csv(strip.id).decode().splitlines()))
            assert [(row["state"], row["strip_state"]) for row in results] == [
                (each.state, strip.state) for each in pouches
            ]
            self.met[strip.state] += 1
            for pouch in pouches * (not strip.on_hold):
                assert pouch.state not in HOLDING
                assert pouch.id not in owed
                if pouch.state in ("passed", "accepted"):
                    assert pouch.items is not None
                    assert self.cleared[pouch.id] == pouch.items

    def check_results_files(self):
        records = self.desk.records
        for _ in range(10):
            records.tidy()
        written = {int(file.name.split("-")[1]): file for file in self.desk.config.station.orders.glob("results/*")}
        assert {strip.id for strip in records.strips.page(limit=ALL) if not strip.on_hold} <= set(written)
        assert all(file.read_bytes() == records.pharmacy.results.as_csv(strip) for strip, file in written.items())


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))])
def test_no_two_views_disagree_and_no_released_strip_has_an_unsettled_pouch(tmp_path, seed):
    with Desk(tmp_path, needs_order=True, station={"orders": "orders"}) as desk:
        day = Day(desk, seed)
        for step in range(150):
            day.step()
            day.check_strips()
            if step % 5 == 0:
                day.check_views()
                day.check_results_files()
        assert day.met["released"]
        assert day.met["accept"] + day.met["discard"]
        assert desk.records.audit.verify().problem is None
