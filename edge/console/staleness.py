"""A form carries a fingerprint of the facts that it showed, so that it can be refused once they have changed."""

import hashlib
import json

from fastapi.encoders import jsonable_encoder

from edge.services.station import Station
from models.refusal import Refusal

FIELD = "basis"


class Stale(Refusal):
    def __init__(self, subject: str) -> None:
        super().__init__(f"{subject} has changed since this was shown, so nothing was done. Look at it again.")


def fingerprint(facts: object) -> str:
    plain = jsonable_encoder(facts, custom_encoder={set: sorted, frozenset: sorted})
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def line_state(station: Station) -> list[object]:
    """Which recipe, batch, challenge test and set-up the line is in."""
    records = station.records
    current = records.recipes.active(), records.batches.current(), records.challenges.current()
    return [*(each and each.id for each in current), station.setup_entry]
