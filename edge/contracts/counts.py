"""How many parts went which way, and how fast they were judged."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict, Field

from models.verdict import Severity


class _Figures(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Counts(_Figures):
    """seen = passed + rejected + unknown + in_flight."""

    seen: int = 0
    passed: int = 0
    rejected: int = 0
    unknown: int = 0
    in_flight: int = 0
    waived: int = Field(default=0, description="Of the passed, those whose print no view showed.")
    rescans: int = Field(default=0, description="Of the seen, repaired pouches on a further scan.")
    reasons: dict[str, int] = Field(default={}, description="Commonest first. A part can have several.")
    severities: dict[Severity, int] = Field(
        default={}, description="Of the parts that did not pass, those with a defect, by the class of their gravest."
    )

    @property
    def reconciled(self) -> bool:
        return self.seen == self.passed + self.rejected + self.unknown + self.in_flight

    @property
    def yield_(self) -> float | None:
        finished = self.passed + self.rejected + self.unknown
        return self.passed / finished if finished else None

    @property
    def yield_text(self) -> str:
        """Rounded down, so that 100% means every part."""
        finished = self.passed + self.rejected + self.unknown
        return f"{self.passed * 10_000 // finished / 100:.2f}%" if finished else ""

    @classmethod
    def total(cls, several: Iterable["Counts"]) -> "Counts":
        numbers, reasons, severities = Counter[str](), Counter[str](), Counter[Severity]()
        for counts in several:
            numbers.update({name: number for name, number in counts if isinstance(number, int)})
            reasons.update(counts.reasons)
            severities.update(counts.severities)
        return cls(**numbers, reasons=dict(reasons.most_common()), severities=severities)

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(
            **{name: number - getattr(earlier, name) for name, number in self if isinstance(number, int)},
            reasons=dict((Counter(self.reasons) - Counter(earlier.reasons)).most_common()),
            severities=dict(Counter(self.severities) - Counter(earlier.severities)),
        )


class Totals(_Figures):
    """Parts by what the station was doing. Only those of a batch can pass."""

    batch: Counts = Counts()
    idle: Counts = Counts()
    setup: Counts = Counts()
    challenge: Counts = Counts()

    def since(self, earlier: "Totals") -> "Totals":
        return Totals(**{mode: counts.since(getattr(earlier, mode)) for mode, counts in self})


class Latency(_Figures):
    """From a part's arrival at the camera until the gate had its verdict."""

    median_ms: float
    p99_ms: float
    max_ms: float
