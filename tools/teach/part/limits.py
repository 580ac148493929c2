"""Sets each check's limit from the readings that good parts gave when teaching held them out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Plane
from models.inspector import migrated, with_references
from models.part.checks import HELD_OUT, SET_ASIDE, check_named
from models.part.settings import Limits
from models.recipe import Recipe
from models.refusal import Refusal
from models.verdict import Severity
from tools.evaluate.metrics import rate_interval

DEFAULT_RATE = 0.015
RATES = (0.0001, 0.2)
CLASS_SHARES: dict[Severity, float] = {"major": 0.25, "minor": 0.75}  # of one rate for both: most doubt is cosmetic
CRITICAL_RATE = 1e-4  # for each critical check
BOUNDING_RATE = 2e-3  # of marks of any sort on good parts, few of which also look like a crack
TAIL, DISTRUSTED = 0.25, 0.04  # the shares of readings that make the tail, and that may be of bad parts
FEWEST_IN_TAIL = 6
OUTLIER_RATE = 0.001
FEW_READINGS = 20  # the quantiles of this many are so unsure that their distance is doubled
OUTLIER_MARGIN = 1.5  # over a check's least limit: good parts just beyond that must raise it, not be set aside
SURFACE_OUTLIER_RATE = 0.005  # faint defects lie just above good parts, and would be learned as good
PLAIN_MARK = 1.8  # few good parts of any product reach this surface reading, which a small set cannot show
BOLD_MARK = 2.3  # none did, so no limit lies higher, however unsure a small set leaves the tail
ROUGH = 1.1  # for a product whose median is above this, a plain mark reads more in proportion
LEAST_LIMIT = 1e-3


def exceeded_at(readings: Plane, rate: float) -> float:
    """The reading that this share of good parts exceeds.

    The few highest readings are too noisy to go by, so an exponential tail is fitted, with the very highest censored.
    """
    ordered = np.sort(readings)
    tail, censored = max(round(TAIL * len(ordered)), FEWEST_IN_TAIL), round(DISTRUSTED * len(ordered))
    start = ordered[-tail - 1]
    scale = (np.minimum(ordered[-tail:], ordered[-censored - 1]) - start).sum() / (tail - censored)
    # The predictive quantile, which allows for the scale's own error.
    return float(start + scale * (tail - censored) * ((tail / len(ordered) / rate) ** (1 / (tail - censored)) - 1))


def limit_at(name: str, readings: Plane, rate: float) -> float:
    check = check_named(name)
    median = np.median(readings)
    excess = exceeded_at(np.maximum(readings - median, 0) ** check.tail_power, rate)
    limit = median + max(excess, 0) ** (1 / check.tail_power)
    if name in ("surface", "blemish"):
        limit = min(limit, BOLD_MARK * _roughness(readings))
    return float(min(max(limit, check.least, LEAST_LIMIT), check.most))


def outlier_limit(name: str, readings: Plane) -> float:
    """A reading far beyond the good ones, judged by their middle, which an eighth of bad parts hardly moves."""
    power, rate, margin = (2, SURFACE_OUTLIER_RATE, 1) if name == "surface" else (1, OUTLIER_RATE, OUTLIER_MARGIN)
    unsure = 1 if name == "surface" else 1 + FEW_READINGS / len(readings)
    lower, upper = np.quantile(readings**power, [0.4, 0.75]).tolist()
    limit = (upper + (upper - lower) * unsure * math.log(0.25 / rate) / math.log(0.6 / 0.25)) ** (1 / power)
    if name == "surface":
        limit = min(limit, PLAIN_MARK * _roughness(readings))
    check = check_named(name)
    return float(min(max(limit, margin * check.least, LEAST_LIMIT), check.most))


def _roughness(readings: Plane) -> float:
    return max(float(np.median(readings)) / ROUGH, 1)


def require_rate(rate: float) -> None:
    if not RATES[0] <= rate <= RATES[1]:
        raise Refusal(
            f"A false-reject rate of {rate:g} is out of range. Give a share from {RATES[0]} to {RATES[1]}: "
            "0.01 rejects one good part in a hundred."
        )


def shared_between_classes(rate: float) -> dict[Severity, float]:
    require_rate(rate)
    return {severity: share * rate for severity, share in CLASS_SHARES.items()}


@dataclass(frozen=True)
class HeldOut:
    """Each teaching capture's readings, from detectors that were fitted without it."""

    readings: dict[str, Plane]
    set_aside: Plane
    """True for a capture that was unlike the rest. It sets no limit, but it may have been a good part."""

    @classmethod
    def of(cls, recipe: Recipe) -> "HeldOut":
        table = recipe.array(HELD_OUT)
        return cls({name: table[name] for name in table.dtype.names or ()}, recipe.array(SET_ASIDE))

    def extended(self, parts: Sequence[Mapping[str, float]]) -> "HeldOut":
        """With the readings of more good parts."""
        readings = {name: np.append(values, [each[name] for each in parts]) for name, values in self.readings.items()}
        return HeldOut(readings, np.append(self.set_aside, np.zeros(len(parts), bool)))

    def scores(self, limits: Limits) -> Plane:
        rows = np.column_stack(list(self.readings.values())).tolist()
        return np.array([limits.score(dict(zip(self.readings, row, strict=True))) for row in rows])

    def rejected(self, limits: Limits) -> tuple[int, tuple[float, float]]:
        """How many these limits reject, whatever their size, and the 95% interval of that rate."""
        count = int((self.scores(limits) >= 1).sum())
        low, high = rate_interval(count, len(self.set_aside))
        return count, (low, high)

    def critical_limits(self) -> Limits:
        """No capture that was set aside has a say: one of another strength would widen a limit until its like pass."""
        kept = {name: readings[~self.set_aside] for name, readings in self.readings.items()}
        limits = {}
        for name in (name for name in kept if check_named(name).severity == "critical"):
            limits[name] = limit_at(name, kept[name], CRITICAL_RATE)
            if outer := check_named(name).within:
                limits[name] = min(limits[name], limit_at(outer, kept[outer], BOUNDING_RATE))
        return Limits(readings=limits)

    def _trusted(self, name: str) -> Plane:
        """A check's readings, with the lowest few of those set aside, which may be the tail of the good parts.

        They are no more than `exceeded_at` censors, so that how bad they are cannot widen a limit.
        """
        kept, set_aside = self.readings[name][~self.set_aside], self.readings[name][self.set_aside]
        return np.append(kept, np.sort(set_aside)[: round(DISTRUSTED * len(kept))])

    def at_rates(self, limits: Limits, rates: Mapping[Severity, float]) -> Limits:
        """The limits, with those of the named classes set anew. A class's checks share its rate."""
        readings = dict(limits.readings)
        for severity, rate in rates.items():
            weights = {
                name: check.weight for name in self.readings if (check := check_named(name)).severity == severity
            }
            for name, weight in weights.items():
                readings[name] = limit_at(name, self._trusted(name), rate * weight / sum(weights.values()))
        return limits.model_copy(update={"readings": readings, "rates": {**limits.rates, **rates}})


def tunable(recipe: Recipe) -> Recipe:
    if recipe.manifest.kind not in ("capsule", "tablet"):
        raise Refusal(f"This is a {recipe.manifest.kind} recipe. Give one that `pillsight teach part` wrote.")
    return migrated(recipe)


def limits_of(recipe: Recipe) -> Limits:
    return Limits.model_validate(recipe.manifest.settings["limits"])


def with_limits(recipe: Recipe, limits: Limits, mm_per_px: float | None = None) -> Recipe:
    """Another version of the recipe, which differs only in its limits and perhaps its scale."""
    held_out = HeldOut.of(recipe)
    update = {
        "settings": recipe.manifest.settings | {"limits": limits.model_dump(mode="json")},
        "good_score": float(np.median(held_out.scores(limits)[~held_out.set_aside])),
        "mm_per_px": mm_per_px or recipe.manifest.mm_per_px,
    }
    references = [(recipe.array(each.member), None) for each in recipe.manifest.references]
    return with_references(Recipe(recipe.manifest.model_copy(update=update), recipe.members), references)
