"""What a user is to the station."""

from enum import Enum


class Role(str, Enum):
    OPERATOR = "operator"
    PHARMACIST = "pharmacist"
    ENGINEER = "engineer"


EVERYONE = frozenset(Role)
PHARMACISTS = frozenset({Role.PHARMACIST})
ENGINEERS = frozenset({Role.ENGINEER})
TEACHERS = PHARMACISTS | ENGINEERS
