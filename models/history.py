"""How a recipe came to be: each step of its teaching, and every capture that a step saw."""

import hashlib
from datetime import datetime
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from models.verdict import Capture

SEEN_CAPTURES = "history/captures.json"

Action: TypeAlias = Literal["teach", "add", "retire", "tune", "learn", "certify"]


class Step(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    action: Action
    user: str
    at: datetime
    software: str
    captures: int = 0

    parent: str | None = None
    """The version that this step started from."""


class SeenCapture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    step: int
    """Its place in the history, from 1."""

    name: str
    label: str
    """What it was given as: an item, a defect, "good" or "empty"."""

    file_sha256: str
    pixels_sha256: str
    """The same for a copy in any lossless format."""


SeenCaptures = TypeAdapter(list[SeenCapture])


def pixels_hash(capture: Capture) -> str:
    return hashlib.sha256(np.ascontiguousarray(capture).data).hexdigest()
