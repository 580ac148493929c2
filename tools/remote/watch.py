"""Every station on a broker, as one table."""

import math
import re
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

from pydantic import ValidationError
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edge.config.mqtt import BrokerSettings
from edge.config.sections import NAME_PATTERN
from edge.contracts.payloads import STATE_REPEATS_S, State, Status, topic_of
from edge.mqtt.access import Access
from edge.mqtt.connection import Connection
from edge.mqtt.negotiation import connect
from edge.mqtt.refusals import BrokerAway
from models.refusal import Refusal

MAX_STATIONS = 10_000
MAX_PAYLOAD_BYTES = 2**16
SILENCE_S = 3 * STATE_REPEATS_S
REDRAW_S = 0.5
PRINT_EVERY_S = 5  # when the output is no terminal
RETRY_S = 1
PAGE_S = 5
LINES_AROUND = 4  # the summary, the header and the page number
WIDE = 110  # characters; a narrower terminal leaves out what it can best spare

FIGURES = ("Seen", "Rejected", "Yield", "Parts/s")
COLUMNS = ("Station", "State", "Recipe", "Lot", *FIGURES, "Alarms")
CONDITIONS = {"FAULT": "bold red", "OFFLINE": "bold magenta", "unknown": "dim", "warning": "yellow"}
"""What needs attention, the most urgent first, with its style."""


@dataclass
class Station:
    online: bool | None = None
    state: State | None = None
    heard_s: float = field(default=0, compare=False)

    @property
    def condition(self) -> str:
        if self.online is False or (self.online and time.monotonic() - self.heard_s > SILENCE_S):
            return "OFFLINE"
        if self.online is None or self.state is None:
            return "unknown"
        if self.state.alarms:
            return "FAULT" if any(alarm.fault for alarm in self.state.alarms) else "warning"
        return "running" if self.state.mode == "batch" else self.state.mode


@dataclass
class Plant:
    stations: dict[tuple[str, str], Station] = field(default_factory=dict)
    problem: str | None = None

    def receive(self, topic: str, payload: bytes) -> None:
        """Anyone may publish anything. What cannot be read makes its station unknown."""
        _, site, name, kind = topic.split("/")
        if (site, name) not in self.stations and len(self.stations) >= MAX_STATIONS:
            self.problem = f"Only the first {MAX_STATIONS:,} stations are shown. Choose one site with --site."
            return
        station = self.stations.setdefault((site, name), Station())
        station.heard_s = time.monotonic()
        readable = payload if len(payload) <= MAX_PAYLOAD_BYTES else b""
        with suppress(ValidationError):
            if kind == Status.topic:
                station.online = None
                station.online = Status.model_validate_json(readable).online
            else:
                station.state = None
                station.state = State.model_validate_json(readable)
        if not payload and station == Station():  # its retained messages were cleared
            del self.stations[site, name]

    def lose_broker(self, problem: str) -> None:
        self.problem = problem
        for station in self.stations.values():
            station.online = None

    def view(self, width: int, lines: int | None = None) -> Group:
        """Stations that need attention come first. More than fit in `lines` are shown page by page."""
        urgency = {condition: rank for rank, condition in enumerate(CONDITIONS)}
        listed = sorted(self.stations.items(), key=lambda each: (urgency.get(each[1].condition, len(urgency)), each[0]))
        conditions = Counter(station.condition for _, station in listed)
        summary = ", ".join(f"{count} {condition.lower()}" for condition, count in conditions.items())
        rows = max(1, lines - LINES_AROUND if lines else len(listed))
        pages = max(1, math.ceil(len(listed) / rows))
        page = int(time.monotonic() / PAGE_S) % pages
        heading = f"Stations: {len(listed)} ({summary})" if listed else "No station has published to this broker."
        return Group(
            Text(self.problem, "bold red") if self.problem else Text(heading, "bold"),
            _table(listed[page * rows : (page + 1) * rows], width),
            Text(f"Page {page + 1} of {pages}" if pages > 1 else ""),
        )


def _table(stations: list[tuple[tuple[str, str], Station]], width: int) -> Table:
    titles = [title for title in COLUMNS if width >= WIDE or title not in ("Recipe", "Lot", "Rejected")]
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=True)
    for title in titles:
        fixed = title in ("Station", "State", *FIGURES)
        table.add_column(title, justify="right" if title in FIGURES else "left", no_wrap=fixed)
    for names, station in stations:
        cells = {"Station": "/".join(names), "State": station.condition} | _details(station)
        table.add_row(*(_text(cells.get(title, "")) for title in titles), style=CONDITIONS.get(station.condition))
    return table


def _details(station: Station) -> dict[str, str]:
    if not (state := station.state):
        return {}
    cells = {"Recipe": state.recipe.name if state.recipe else ""}
    if state.batch:
        counts = state.batch.counts
        cells |= {"Lot": state.batch.lot, "Seen": f"{counts.seen:,}", "Rejected": f"{counts.rejected:,}"}
        cells["Yield"] = counts.yield_text
    if station.condition in ("OFFLINE", "unknown"):
        return cells | {"Alarms": f"as of {state.at:%m-%d %H:%M} UTC"}
    alarms = sorted(state.alarms, key=lambda alarm: not alarm.fault)
    return cells | {"Parts/s": f"{state.parts_per_s:.1f}", "Alarms": ", ".join(alarm.code for alarm in alarms)}


def _text(cell: str) -> Text:
    """Neither markup nor a terminal's control codes take effect."""
    shown = cell if cell.isprintable() else "".join(each if each.isprintable() else "?" for each in cell)
    return Text(shown, no_wrap=True, overflow="ellipsis")


class Subscription:
    """Keeps a plant up to date, through the broker's comings and goings. Only the first connection has to succeed."""

    def __init__(self, settings: BrokerSettings, site: str | None = None) -> None:
        if site and not re.fullmatch(NAME_PATTERN, site):
            raise Refusal("That cannot be a site's name. Give it as the stations have it in station.site.")
        self.plant = Plant()
        self._access = Access(settings)
        self._topics = [topic_of(site or "+", "+", kind.topic) for kind in (Status, State)]
        self._connection: Connection | None = self._connect()

    def listen(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            try:
                self._connection = self._connection or self._connect()
                self._connection.poll(left)
            except BrokerAway as away:
                self.close()
                self.plant.lose_broker(str(away))
                time.sleep(min(left, RETRY_S))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> Connection:
        connection = connect(self._access)
        connection.subscribe(self._topics, self.plant.receive)
        self.plant.problem = None
        return connection


def follow(settings: BrokerSettings, site: str | None, seconds: float | None) -> None:
    """Until Ctrl-C or `seconds`. The last table is printed whole."""
    console, end = Console(), time.monotonic() + (math.inf if seconds is None else seconds)
    if not console.is_terminal:
        console.width = 200
    with closing(Subscription(settings, site)) as subscription, suppress(KeyboardInterrupt):
        if console.is_terminal:
            with Live(console=console, screen=True, auto_refresh=False) as screen:
                while (left := end - time.monotonic()) > 0:
                    subscription.listen(min(left, REDRAW_S))
                    screen.update(subscription.plant.view(console.width, console.height), refresh=True)
        else:
            wait_s: float = REDRAW_S
            while (left := end - time.monotonic()) > wait_s:
                subscription.listen(wait_s)
                if seconds is None:
                    console.print(subscription.plant.view(console.width))
                wait_s = PRINT_EVERY_S
            subscription.listen(left)
    console.print(subscription.plant.view(console.width))
