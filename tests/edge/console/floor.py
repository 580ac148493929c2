"""A station with its console and its people, on a simulated line."""

import itertools
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import httpx
import numpy as np
import zxingcpp

from edge.access.roles import Role
from edge.access.users import Users
from edge.console.server import serve_console
from edge.services.setup import Setup
from hw.sim.line import LinePart
from hw.sim.wire import spare_port
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until

PASSWORD = "blåbær 2 go"
CAPSULES, POUCHES = dots.recipe(), dots.recipe(needs_order=True)


def quick_hashing():
    return patch("edge.access.users.SCRYPT_BLOCKS", 16)


class Floor:
    """It has the recipes "dots" and "pouches", and a user named after each role but QA."""

    def __init__(self, plant, station, stack):
        self.plant, self.station, self.records = plant, station, station.records
        self.setup, self.users = Setup(station), Users(station.records)
        self.url = f"http://127.0.0.1:{station.config.console.port}"
        self._stack, self._serving = stack, stack.enter_context(ExitStack())
        self._numbers, self._pictures = itertools.count(100), itertools.count()
        for role in set(Role) - {Role.QA}:
            self.users.add(role.value, [role], PASSWORD, "test")
        station.deploy(POUCHES, "pouches", "test")
        self.serve()

    def serve(self):
        self._serving.enter_context(serve_console(self.station, self.setup))

    def fall_silent(self):
        self._serving.close()

    @contextmanager
    def idling_for(self, seconds):
        """The console, with logins that end after so long."""
        config = self.station.config
        console = config.console.model_copy(update={"idle_minutes": seconds / 60})
        self.fall_silent()
        with patch.object(self.station, "config", config.model_copy(update={"console": console})):
            self.serve()
        try:
            yield
        finally:
            self.fall_silent()
            self.serve()

    def reset(self, recipe="dots"):
        """Idle, with no fault."""
        station = self.station
        if self.records.challenges.current():
            station.end_challenge("test")
        if station.setup_product:
            station.end_setup("test")
        if self.records.batches.current():
            station.end_batch("test")
        station.choose_recipe(recipe, (POUCHES if recipe == "pouches" else CAPSULES).version, "test")
        station.clear_alarms("test", "A new test begins")
        if self.records.challenges.retest_due():
            self.records.challenges.count(self.records.challenges.start(1, "test"), seen=1, caught=1)
            station.end_challenge("test")
        for review in self.records.reviews.queue():
            self.records.reviews.decide(review.revision, "discard", "test")
        return self

    def visitor(self, name=None):
        client = self._stack.enter_context(httpx.Client(base_url=self.url, verify=False, trust_env=False, timeout=60))
        if name:
            client.post("/api/login", data={"name": name, "password": PASSWORD}).raise_for_status()
        return client

    def orders(self, count):
        """New pouch numbers, and the file that orders two dots for each."""
        pouches = [f"0{next(self._numbers)}" for _ in range(count)]
        return pouches, "".join(["pouch,item,quantity\n", *(f"{pouch},dot,2\n" for pouch in pouches)]).encode()

    def scans_of(self, pouch):
        """Newest first."""
        rows = self.records.database.query("SELECT part FROM parts WHERE pouch = ? ORDER BY id DESC", pouch)
        return [self.records.stored.get(part) for (part,) in rows]

    def scan(self, pouch, holding, label=None):
        """Sends a pouch with this barcode and this many dots, and waits until it is recorded."""
        scans = len(self.scans_of(pouch))
        self.send(label or pouch, holding)
        wait_until(lambda: len(parts := self.scans_of(pouch)) > scans and parts[0].views)

    def send(self, label, holding):
        capture = dots.capture(dots=holding)
        barcode = zxingcpp.create_barcode(label, zxingcpp.BarcodeFormat.DataMatrix, force_square=True)
        printed = np.asarray(zxingcpp.write_barcode_to_image(barcode, scale=2))
        capture[2:] = 255
        capture[4 : 4 + len(printed), 10 : 10 + len(printed)] = printed[..., None]
        np.save(file := self.plant.folder / f"pouch-{next(self._pictures)}.npy", capture)
        self.plant.wait_for_purge()
        with self.plant.line.hands_on() as line:
            line.by_hand.append(LinePart(label, holding != 2, 15, 50, (file,)))

    def trail(self):
        return [(entry.user, entry.action) for entry in self.records.audit.page()]


@contextmanager
def open_floor(folder, feeds=None, **console):
    with ExitStack() as stack:
        stack.enter_context(quick_hashing())
        station, pins = {"automatic_lot": None, "orders": "orders"}, {"trigger": {"pin": 25}}
        plant = stack.enter_context(
            Plant(
                folder,
                station=station,
                pins=pins,
                simulation={"feeds": feeds},
                console={"port": spare_port(), **console},
            )
        )
        yield Floor(plant, stack.enter_context(plant.station()), stack)
