"""Every payload. None has a field for a pouch's number, its drugs, a picture or a person."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from edge.contracts.activity import Mode
from edge.contracts.counts import Counts, Latency, Totals
from models.verdict import Severity

ROOT = "pillsight"
STATE_REPEATS_S = 10  # a broker that is down when a station dies sends no will, so silence must tell


class Payload(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, populate_by_name=True, json_schema_serialization_defaults_required=True
    )

    topic: ClassVar[str]

    version: Literal[1] = Field(default=1, description="Rises when a field changes or goes. New fields may appear.")
    site: str
    station: str

    def payload(self) -> str:
        return self.model_dump_json(by_alias=True)


class Status(Payload):
    """Retained. The broker itself publishes `online: false`, as the last will, when it loses the station."""

    topic = "status"

    online: bool


class Timed(Payload):
    history: str = Field(description="Changes when the records are new or restored. Totals only rise within one.")
    at: datetime
    clock_synchronised: bool


class Queued(Timed):
    id: str = Field(description="Never used for another message. Drop a message whose id you have had.")
    sequence: int = Field(description="Rises by one with each message of a history, across all its topics.")


class RecipeInUse(BaseModel):
    name: str
    version: str


class BatchSummary(BaseModel):
    id: str
    lot: str
    started: datetime
    counts: Counts


class ActiveAlarm(BaseModel):
    code: str
    fault: bool
    since: datetime


class State(Timed):
    """Retained, and published again within a second of a change, and at least every 10 seconds."""

    topic = "state"

    mode: Mode
    recipe: RecipeInUse | None
    batch: BatchSummary | None
    alarms: list[ActiveAlarm]
    totals: Totals
    parts_per_s: float
    messages_dropped: int = Field(description="How many a full backlog has cost, in this history.")
    audit_seal: str = Field(description="What `pillsight-station verify --seal` takes.")


class Statistics(Queued):
    """One interval. Its `counts` add up to `totals`, across restarts too."""

    topic = "statistics"

    interval_s: float = Field(description="For how long the station ran in this interval.")
    batch: str | None
    counts: Totals = Field(description="The change since the last statistics. `in_flight` may fall.")
    totals: Totals
    yield_: float | None = Field(alias="yield", description="The share of the batch's finished parts that passed.")
    parts_per_s: float
    latency: Latency | None
    score_drift: float | None = Field(description="Good parts' median score: 0 as taught, 1 at the threshold.")
    light: float | None = Field(description="The brightness of the scene, where teaching had 1.")
    temperature_c: float | None
    disk_free_mb: float
    pictures_mb: float
    messages_waiting: int


class RejectEvent(Queued):
    """A part of a batch did not pass."""

    topic = "events/reject"

    part: str
    batch: str | None
    recipe_version: str | None
    fate: Literal["rejected", "unknown"]
    reasons: list[str]
    severity: Severity | None = Field(default=None, description="The class of its gravest defect, if one was found.")
    score: float | None


class AlarmEvent(Queued):
    """An alarm began or ended."""

    topic = "events/alarm"

    code: str
    fault: bool
    active: bool
    batch: str | None


class BatchEvent(Queued):
    """A batch started or ended. Parts that were in flight at its end still count towards it."""

    topic = "events/batch"

    change: Literal["started", "ended"]
    batch: BatchSummary
    recipe: RecipeInUse
    audit_seal: str


class ChallengeEvent(Queued):
    """A challenge test ended."""

    topic = "events/challenge"

    challenge: str
    batch: str | None
    expected: int
    seen: int
    caught: int
    passed: bool


class RecipeEvent(Queued):
    """Another recipe was taken into use."""

    topic = "events/recipe"

    recipe: RecipeInUse


class GapEvent(Queued):
    """The station stopped uncleanly. Parts that came after `after_part`, until the next run, are in no count."""

    topic = "events/gap"

    run: str
    batch: str | None
    after_part: str | None
    since: datetime
    until: datetime
    unknown: int = Field(description="The parts that were in flight. They are counted, as unknown.")


PAYLOADS = (Status, State, Statistics, RejectEvent, AlarmEvent, BatchEvent, ChallengeEvent, RecipeEvent, GapEvent)


def topic_of(site: str, station: str, topic: str) -> str:
    return f"{ROOT}/{site}/{station}/{topic}"
