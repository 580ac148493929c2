"""What a user is to the station."""

from enum import Enum


class Role(str, Enum):
    OPERATOR = "operator"
    PHARMACIST = "pharmacist"
    TECHNICIAN = "technician"
    ENGINEER = "engineer"
    QA = "qa"
    READ_ONLY = "read-only"

    @property
    def plural(self) -> str:
        return {"qa": "QA users", "read-only": "read-only users"}.get(self.value, f"{self.value}s")


EVERYONE = frozenset(Role)
STAFF = EVERYONE - {Role.READ_ONLY}
QUALITY = frozenset({Role.QA})
PHARMACISTS = frozenset({Role.PHARMACIST})
PHARMACY = PHARMACISTS | {Role.TECHNICIAN}
ENGINEERS = frozenset({Role.ENGINEER})
TEACHERS = PHARMACISTS | ENGINEERS
