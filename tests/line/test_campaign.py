"""Seeded faults of every kind, one after another, with the real gate, in_flight_parts and records."""

import random
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest

from edge.contracts.activity import Activity, Seen
from edge.gate.messages import Landed
from edge.records import clock
from edge.services.in_flight import PartsInFlight
from edge.services.supervisor import SILENCE_S
from edge.storage.store import Records
from tests.line.virtual import ENCODER, SENSORS, VirtualStation, configured, part

LINES = {
    f"{wiring}, {tracking}": ({"gate": {"wiring": wiring}}, SENSORS, *changes)
    for wiring in ("accept", "reject")
    for tracking, changes in (("timed", []), ("encoder", [ENCODER]))
}


class Campaign(VirtualStation):
    def __init__(self, config, records, seed, monkeypatch):
        self.random, self.records, self.monkeypatch = random.Random(seed), records, monkeypatch
        self.in_flight_parts, self.unrecorded = PartsInFlight(), []
        self.disk_full = self.down = False
        self.in_gaps = self.fed = 0
        self.met, self.due = Counter(), []
        super().__init__(config)
        self.activity = Activity("batch", "version", records.batches.start("L1", "dots", "version", "operator").id)
        self.on_report = self.hear
        self.latency_ms = lambda part: self.random.choices([15, 90, 140], [96, 2, 2])[0]
        self.deliver = self.misdeliver
        records.runs.begin(self.run_name)
        self.every(500, self.record)
        self.every(700, self.attend)

    def every(self, ms, action):
        self.after(ms, lambda: (action(), self.every(ms, action)))

    def hear(self, report):
        if isinstance(report, Seen):
            self.in_flight_parts.see(report)
            self.unrecorded.append(report)
        elif isinstance(report, Landed):
            self.in_flight_parts.land(report, 0)

    def record(self):
        self.reports.clear()
        if self.disk_full:
            self.faults.add("cannot_record")
        elif not self.down and "services" not in self.frozen:
            self.records.parts.record(self.unrecorded + self.in_flight_parts.take_outcomes(1e9))
            self.unrecorded = []

    def attend(self):
        """An operator mends what is broken and clears the fault, once the belt stands."""
        if self.faults and not self.line.moving and self.levels["fault"] and not (self.disk_full or self.frozen):
            self.line.stuck_actuator = None
            self.clear()

    def misdeliver(self, frame):
        fate = self.random.choices(["whole", "lost", "stale", "repeated"], [97, 1, 1, 1])[0]
        self.met[f"{fate} frame"] += 1
        stale = frame._replace(time_ns=frame.time_ns - 15_000_000)
        return {"whole": [frame], "lost": [], "stale": [stale], "repeated": [frame, frame]}[fate]

    def feed(self, parts):
        for _ in range(parts):
            pitch_mm = self.random.choices([self.random.uniform(30, 50), self.random.uniform(13, 26)], [97, 3])[0]
            self.met["touching or crowding"] += pitch_mm < 26
            self.fed += 1
            self.queue.append(part(self.fed, self.random.random() < 0.2, pitch_mm, bounces=self.random.random() < 0.05))

    def restart_after(self, ms):
        """As systemd does: what is left of the station is killed, and all of it starts again."""

        def restart():
            self.kill()
            self.frozen.clear()
            self.in_gaps += sum(isinstance(event, Seen) for event in self.unrecorded)
            self.in_flight_parts, self.unrecorded, self.down = PartsInFlight(), [], False
            self.start(unclean=True)
            assert self.records.runs.begin(self.run_name)

        self.after(ms, restart)

    def break_something(self):
        ms = self.random.choice([self.random.uniform(1, 60), self.random.uniform(60, 2500)])
        self.due = self.due or self.random.sample(FAULTS, len(FAULTS))
        fault = self.due.pop()
        self.met[fault.__name__] += 1
        fault(self, ms)
        self.run(ms + self.random.uniform(1200, 3500))


def kill_gate(station, ms):
    station.kill()
    station.faults.add("process_stopped")
    station.restart_after(ms + 300)


def kill_inspection(station, ms):
    station.frozen.add("inspection")
    station.faults.add("process_stopped")
    station.after(100, station.stop)
    station.restart_after(ms + 400)


def kill_services(station, ms):
    station.frozen.add("services")
    station.down = True
    station.stop()
    station.restart_after(ms + 300)


def cut_power(station, ms):
    station.kill()
    station.down = True
    for name in station.config.outputs:
        if name != "fault":
            station.line.set_output(name, False)
    station.restart_after(ms + 300)


def freeze_gate(station, ms):
    station.frozen.add("gate")
    station.after(ms, station.frozen.clear)


def freeze_inspection(station, ms):
    station.frozen.add("inspection")
    station.after(ms, station.frozen.clear)


def freeze_services(station, ms):
    station.frozen.add("services")
    station.after(ms, station.frozen.clear)


def hang_until_the_watchdog_bites(station, ms):
    station.frozen.add(station.random.choice(["gate", "inspection", "services"]))
    station.restart_after(SILENCE_S * 1000 + ms)
    station.run(SILENCE_S * 1000)


def stop_belt(station, ms):
    station.line.stop_belt(True)
    station.after(ms, lambda: station.line.stop_belt(False))


def stick_valve(station, ms):
    station.line.stuck_actuator = station.random.random() < 0.5
    station.after(ms + 500, lambda: setattr(station.line, "stuck_actuator", None))


def fill_disk(station, ms):
    station.disk_full = True
    station.after(ms + 600, lambda: setattr(station, "disk_full", False))


def step_clock(station, ms):
    moment = clock.now() + timedelta(hours=station.random.uniform(-5, 5))
    station.monkeypatch.setattr(clock, "now", lambda: moment)


FAULTS = [
    kill_gate,
    kill_inspection,
    kill_services,
    cut_power,
    freeze_gate,
    freeze_inspection,
    freeze_services,
    hang_until_the_watchdog_bites,
    stop_belt,
    stick_valve,
    fill_disk,
    step_clock,
]


@pytest.mark.parametrize("changes", LINES.values(), ids=LINES)
@pytest.mark.parametrize(("parts", "seed"), [(3000, 0), pytest.param(50_000, 1, marks=pytest.mark.slow)])
def test_no_part_escapes_and_the_counts_reconcile(tmp_path, monkeypatch, changes, parts, seed):
    config = configured(*changes, {"station": {"name": "line-1", "data": tmp_path}})
    with closing(Records(config)) as records:
        station = Campaign(config, records, seed, monkeypatch)
        while station.fed < parts:
            station.feed(200 - len(station.queue))
            station.break_something()
        while station.queue or station.line.on_belt:
            station.run(2000)
        station.run(2000)
        counts = records.parts.totals(None).batch
        gaps = records.runs.gaps()
    print(f"\n{station.fed} parts, {len(station.good_bin)} in the good bin, {counts}, {station.met}")
    print(Counter(station.tripped))

    assert station.escapes == []
    assert len(station.good_bin) + len(station.reject_bin) == station.fed
    assert set(station.met) >= {fault.__name__ for fault in FAULTS}
    assert (counts.reconciled, counts.in_flight, bool(gaps)) == (True, 0, True)
    taken_back = sum(each.taken_back for each in station.reject_bin)
    assert counts.passed - taken_back <= len(station.good_bin) <= counts.passed + counts.unknown + station.in_gaps
    assert len(station.good_bin) > station.fed / 3
