"""The records under load, on simulated history: a long past, a huge orders file, a day's backlog, many stations."""

import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from io import StringIO
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from rich.console import Console
from rich.table import Table

from edge.config.mqtt import BrokerSettings
from edge.config.sections import Config
from edge.contracts.activity import Activity, Seen
from edge.contracts.outcome import Outcome
from edge.contracts.payloads import RejectEvent, Status, topic_of
from edge.mqtt.access import Access
from edge.mqtt.figures import Live, read_state
from edge.mqtt.negotiation import connect
from edge.mqtt.publisher import Publisher
from edge.process.children import TIME_SLICE_S
from edge.records import clock
from edge.reports.batch_report import batch_report
from edge.reports.export import batch_csv
from edge.storage.store import Records
from models.verdict import Finding, Verdict
from tools.bench.mosquitto import PROGRAM, Mosquitto
from tools.remote.watch import Subscription

A_DAY_OF_REJECTS = 172_800  # 100 parts a second, of which 2% are rejected
BATCHES = 20
PARTS_A_BATCH = 2000
POUCHES_A_BATCH = 100
ORDERS = 100_000
STATIONS = 100
RECORD_EVERY_S = 0.1
REPEATS = 15

BAD = Verdict(2.0, (Finding("spot", outline=((8, 8), (24, 8), (24, 24), (8, 24))),))

Figure = tuple[str, str]


def run() -> None:
    sys.setswitchinterval(TIME_SLICE_S)  # as in a station
    table = Table("Records (simulated history)", "Measured")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures = [*_history(folder), *_orders(folder)]
        if PROGRAM:
            broker = Mosquitto(folder)
            broker.start()
            try:
                figures += [*_backlog(folder, broker), *_stations(folder, broker)]
            finally:
                broker.stop()
        else:
            figures.append(("Backlog and watch", "not measured: install Mosquitto"))
    for figure in figures:
        table.add_row(*figure)
    Console().print(table)


def queue_rejects(records: Records, count: int) -> None:
    with records.database.transaction():
        for number in range(count):
            names = {"part": f"0123456789ab-{number}", "batch": "20270101-01234567", "recipe_version": "0123456789ab"}
            records.outbox.post(RejectEvent, **names, fate="rejected", reasons=["spot"], score=2.0)


class History:
    """Stands in for the gate and inspection."""

    def __init__(self, folder: Path, broker: str = "mqtt://127.0.0.1") -> None:
        pins = {name: {"pin": pin} for pin, name in enumerate(("sensor", "actuator", "heartbeat"))}
        config = {
            "station": {"name": "bench", "data": folder, "orders": folder / "orders"},
            "belt": {"speed_mm_s": 500, "relay_ms": 100, "coast_mm": 0},
            "gate": {"wiring": "accept", "distance_mm": 200, "good_bin_mm": 500},
            "pins": {"driver": "simulated", **pins},
            "camera": {"driver": "simulated"},
            "product": {"part_mm": 15, "pulse_mm": 40},
            "mqtt": {"broker": broker, "messages_per_s": 10**6},
        }
        self.records = Records(Config.model_validate(config))
        self.records.runs.begin("run")
        self.records.recipes.activate("bench", "version", "capsule", "engineer", "")
        self._chance, self._parts = random.Random(0), 0
        self.activity = self._start_batch()

    def close(self) -> None:
        self.records.close()

    def send(self, parts: int, reject_rate: float = 0.02, pouch: str | None = None) -> None:
        events: list[Seen | Outcome] = []
        for _ in range(parts):
            self._parts += 1
            part, at = f"run-{self._parts}", clock.now() + timedelta(seconds=self._parts)
            verdict = BAD if self._chance.random() < reject_rate else Verdict(self._chance.random() / 2)
            if pouch:
                self.records.orders.claim(pouch, part)
            outcome = Outcome(
                part, self.activity, at, "passed" if verdict.passed else "rejected", verdict.reasons, verdict, 5, pouch
            )
            events += [Seen(part, self.activity), outcome]
        self.records.parts.record(events)

    def run_batch(self) -> None:
        """Capsules, a strip of pouches with its reviews, and an alarm."""
        records = self.records
        with records.database.transaction():
            records.batches.end("operator")
            self.activity = self._start_batch()
            self.send(PARTS_A_BATCH, reject_rate=0.1)
            pouches = [f"{self._parts}-{number}" for number in range(POUCHES_A_BATCH)]
            records.orders.add(_orders_file(pouches), "strip.csv", "pharmacist")
            for review in records.reviews.queue():
                records.reviews.decide(review.revision, "accept", "pharmacist", "Counted")
            for number, pouch in enumerate(pouches):
                self.send(1, reject_rate=number % 10 == 0, pouch=pouch)
            records.alarms.begin("cover_open")
            records.alarms.end("cover_open", "operator")

    @contextmanager
    def running(self) -> Iterator[list[float]]:
        """At 100 parts a second. Gives the time of each write, in milliseconds."""
        times_ms, stop = list[float](), threading.Event()

        def record() -> None:
            while not times_ms or not stop.wait(RECORD_EVERY_S):
                times_ms.append(time_ms(lambda: self.send(10)))

        thread = threading.Thread(target=record)
        thread.start()
        try:
            yield times_ms
        finally:
            stop.set()
            thread.join()

    def _start_batch(self) -> Activity:
        return Activity("batch", "version", self.records.batches.start("lot", "bench", "version", "operator").id)


def _history(folder: Path) -> Iterator[Figure]:
    with closing(History(folder / "short")) as short, closing(History(folder / "long")) as long:
        for line, batches in (short, BATCHES), (long, 10 * BATCHES):
            for _ in range(batches):
                line.run_batch()
        for (name, before), after in zip(_queries(short).items(), _queries(long).values(), strict=True):
            pairs = [(time_ms(before, time.process_time), time_ms(after, time.process_time)) for _ in range(REPEATS)]
            few, many = (min(times) for times in zip(*pairs, strict=True))
            yield f"{name}: {BATCHES} batches, then {10 * BATCHES}", f"{few:.2f} ms, {many:.2f} ms ({many / few:.2f}x)"
        began = time.process_time()
        for _ in range(1000):
            long.send(10)
        yield "Recording 100 parts a second", f"{time.process_time() - began:.1f}% of a core"  # of 100 seconds


def _queries(line: History) -> dict[str, Callable[[], object]]:
    """Pages are short enough for the shorter history to fill them."""
    records, batch = line.records, line.activity.batch or ""
    return {
        "Batch report": lambda: batch_report(records, batch),
        "Batch CSV": lambda: list(batch_csv(records, batch)),
        "Live state": lambda: (read_state(records, Live("batch")), records.reviews.waiting(), records.strips.held()),
        "Rejects": lambda: (records.stored.rejects(), records.stored.rejects(batch=batch)),
        "Review": lambda: (records.reviews.queue(), records.strips.page(on_hold=True), records.disputes.page()),
        "Batches": lambda: [records.parts.totals(each.id) for each in records.batches.page(limit=BATCHES)],
        "Audit trail": records.audit.page,
    }


def _orders(folder: Path) -> Iterator[Figure]:
    for count in (ORDERS // 10, ORDERS):
        content = _orders_file([f"{number * 7919 % count:08}" for number in range(count)])
        with closing(History(folder / f"orders-{count}")) as line:
            with line.running() as writes_ms:
                took_ms = time_ms(partial(line.records.orders.add, content, "orders.csv", "pharmacist"))
            yield f"A file of {count:,} orders", f"{took_ms / 1000:.2f} s; {_writes(writes_ms)}"
            claims_ms = [time_ms(partial(line.records.orders.claim, f"{n:08}", f"part-{n}")) for n in range(100)]
            yield f"A durable claim among {count:,}", f"{statistics.median(claims_ms):.2f} ms"


def _backlog(folder: Path, broker: Mosquitto) -> Iterator[Figure]:
    with closing(History(folder / "backlog", broker.url)) as line:
        records = line.records
        queue_rejects(records, A_DAY_OF_REJECTS)
        peer_per_s = _paho_alone_per_s(broker, [each.payload for each in records.outbox.after(0, 20_000)])
        publisher, began = Publisher(records.config, records, lambda: Live("batch")), time.monotonic()
        with line.running() as writes_ms:
            publisher.start()
            while records.outbox.after(0, 1)[:1] and records.outbox.after(0, 1)[0].sequence < A_DAY_OF_REJECTS:
                time.sleep(RECORD_EVERY_S)
            took_s = time.monotonic() - began
        publisher.stop()
    yield f"A day's backlog of {A_DAY_OF_REJECTS:,}, unpaced", f"{took_s:.1f} s; {_writes(writes_ms)}"
    yield "Its rate, against paho-mqtt from memory", f"{A_DAY_OF_REJECTS / took_s:,.0f} and {peer_per_s:,.0f} a second"


def _paho_alone_per_s(broker: Mosquitto, payloads: list[str]) -> float:
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    while not client.is_connected():
        time.sleep(0.01)
    took_ms = time_ms(lambda: [client.publish("peer", payload, qos=1) for payload in payloads][-1].wait_for_publish())
    client.disconnect()
    client.loop_stop()
    return len(payloads) / took_ms * 1000


def _stations(folder: Path, broker: Mosquitto) -> Iterator[Figure]:
    with closing(History(folder / "stations")) as line:
        line.send(1000)
        state = read_state(line.records, Live("batch")).payload()
    settings = BrokerSettings(broker=broker.url)
    with closing(connect(Access(settings))) as stations:
        for number in range(STATIONS):
            for topic, payload in ("state", state), ("status", Status(site="", station="", online=True).payload()):
                stations.publish(topic_of("many", f"line-{number}", topic), payload, retain=True)
                while stations.unacknowledged:
                    stations.poll(1)
    began = time.monotonic()
    with closing(Subscription(settings, "many")) as subscription:
        while sum(station.condition == "running" for station in subscription.plant.stations.values()) < STATIONS:
            subscription.listen(0.005)
        Console(file=StringIO(), width=120).print(subscription.plant.view(120))
        yield f"watch: connect, hear and draw {STATIONS} stations", f"{(time.monotonic() - began) * 1000:.0f} ms"


def _orders_file(pouches: list[str]) -> bytes:
    rows = (f"{pouch},{item},1\n" for pouch in pouches for item in ("024503", "118220", "530114"))
    return ("pouch,item,quantity\n" + "".join(rows)).encode()


def _writes(times_ms: list[float]) -> str:
    return f"the line's writes took {statistics.median(times_ms):.1f} ms, and {max(times_ms):.0f} ms at worst"


def time_ms(work: Callable[[], object], clock_s: Callable[[], float] = time.perf_counter) -> float:
    began = clock_s()
    work()
    return (clock_s() - began) * 1000
