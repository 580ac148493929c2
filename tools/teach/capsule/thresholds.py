"""Sets limits from the scores that good capsules got when teaching held them out."""

import math
from dataclasses import dataclass

import numpy as np

from models.arrays import Plane
from models.capsule.settings import Settings, Witness
from models.inspector import with_references
from models.recipe import Recipe
from models.refusal import Refusal
from tools.evaluate.metrics import rate_interval

DEFAULT_RATE = 0.03
RATES = (0.0001, 0.2)
HELD_OUT = "held_out_scores.npy"
TAIL, DISTRUSTED = 0.25, 0.03  # the shares of scores that make the tail, and that may be of bad capsules
OUTLIER_RATE = 0.001

# No limit is lower than this, so that a teaching set of nearly identical capsules does not reject harmless change.
LEAST_LIMITS: dict[Witness, float] = {
    "length": 5,
    "colour": 5,
    "shape": 6,
    "cap_print": 2,
    "body_print": 2,
    "cap_ink": 1,
    "body_ink": 1,
    "spots": 3.5,
    "surface": 1.4,
}
# The surface witness tells a worn letter or dust from a defect better, so beside it these speak only when sure.
BESIDE_SURFACE: dict[Witness, float] = {"cap_print": 5, "body_print": 5, "spots": 5}
LARGEST_MARGIN = 1.3  # over the worst held-out capsule: a fitted tail says little about what lies far beyond it
MINOR_SHARE = 0.02  # of the false rejects, for each witness but the keenest


def exceeded_at(scores: Plane, rate: float) -> float:
    """The score that this share of good capsules exceeds.

    The few highest scores are too noisy to go by, so an exponential tail is fitted, with the very highest censored.
    """
    ordered = np.sort(scores)
    tail, censored = max(round(TAIL * len(ordered)), 6), round(DISTRUSTED * len(ordered))
    start = ordered[-tail - 1]
    scale = (np.minimum(ordered[-tail:], ordered[-censored - 1]) - start).sum() / (tail - censored)
    # The predictive quantile, which allows for the scale's own error.
    return float(start + scale * (tail - censored) * ((tail / len(ordered) / rate) ** (1 / (tail - censored)) - 1))


def limits_for(readings: dict[Witness, Plane]) -> dict[Witness, float]:
    keenest = ["surface"] if "surface" in readings else ["cap_print", "body_print", "spots"]
    major_share = (1 - MINOR_SHARE * (len(readings) - len(keenest))) / len(keenest)
    limits = {}
    for witness, least in _least_limits(readings).items():
        limit = exceeded_at(readings[witness], DEFAULT_RATE * (major_share if witness in keenest else MINOR_SHARE))
        limits[witness] = max(min(limit, LARGEST_MARGIN * float(readings[witness].max())), least)
    return limits


def outlier_limits(readings: dict[Witness, Plane]) -> dict[Witness, float]:
    """Readings far beyond the good ones, judged by their middle, which a tenth of bad capsules hardly moves."""
    limits = {}
    for witness, least in _least_limits(readings).items():
        middle, upper = np.quantile(readings[witness], [0.5, 0.8]).tolist()
        limits[witness] = max(upper + (upper - middle) * math.log(0.2 / OUTLIER_RATE) / math.log(0.5 / 0.2), least)
    return limits


def _least_limits(readings: dict[Witness, Plane]) -> dict[Witness, float]:
    least = LEAST_LIMITS | (BESIDE_SURFACE if "surface" in readings else {})
    return {witness: least[witness] for witness in readings}


def require_rate(rate: float) -> None:
    if not RATES[0] <= rate <= RATES[1]:
        raise Refusal(
            f"A false-reject rate of {rate:g} is out of range. Give a share from {RATES[0]} to {RATES[1]}: "
            "0.01 rejects one good capsule in a hundred."
        )


@dataclass(frozen=True)
class Choice:
    """One point of the trade-off."""

    rate: float
    threshold: float
    rejected: int
    held_out: int

    @property
    def interval(self) -> tuple[float, float]:
        low, high = rate_interval(self.rejected, self.held_out)
        return low, high


def choose(scores: Plane, rate: float) -> Choice:
    """The witnesses' limits give the default rate or better. A lower rate only loosens them, a higher tightens."""
    require_rate(rate)
    threshold = exceeded_at(scores, rate)
    threshold = 1 if rate == DEFAULT_RATE else max(threshold, 1) if rate < DEFAULT_RATE else min(threshold, 1)
    return Choice(rate, threshold, int((scores >= threshold).sum()), len(scores))


def held_out_scores(recipe: Recipe) -> Plane:
    if recipe.manifest.kind != "capsule":
        raise Refusal(f"This is a {recipe.manifest.kind} recipe. Give one that `pillsight teach capsule` wrote.")
    return recipe.array(HELD_OUT)


def at_rate(recipe: Recipe, rate: float) -> Recipe:
    """Another version of the recipe, which differs only in its threshold."""
    scores = held_out_scores(recipe)
    threshold = choose(scores, rate).threshold
    settings = Settings.model_validate(recipe.manifest.settings)
    settings = settings.model_copy(update={"threshold": float(threshold), "false_reject_rate": rate})
    update = {"settings": settings.model_dump(mode="json"), "good_score": float(np.median(scores)) / threshold}
    references = [(recipe.array(each.member), None) for each in recipe.manifest.references]
    return with_references(Recipe(recipe.manifest.model_copy(update=update), recipe.members), references)
