"""Learns from judged capsules or tablets: new shades, harmless marks, confirmed defects, and limits in between."""

from collections.abc import Mapping, Sequence

from models.arrays import Plane
from models.part.checks import fails_critically
from models.part.examples import KNOWN_DEFECT
from models.part.settings import Limits
from models.recipe import Recipe
from models.wording import in_words
from tools.teach.judged import Judged, Learned
from tools.teach.parallel import one_thread
from tools.teach.part.examples import with_examples
from tools.teach.part.limits import RATES, HeldOut, limit_at, limits_of, with_limits
from tools.teach.part.shades import SHADE_CHECKS, is_off_shade, with_shades
from tools.teach.part.studied import Studied, study
from tools.teach.sources import spread_over

MOST_PASSES = 200  # good parts that pass only bound what is learned from the others
FEWEST_TO_WIDEN = 3  # so that one or two wrong labels move no limit
WIDENED_CHECKS = ("ink", "outline")  # of the whole part. A mark has examples in place of a wider limit
ROOM = 1.1
NEAR_LIMIT = 0.7  # a defect that reads lower than this share of a limit is not one for that check


def learn(recipe: Recipe, judged: Sequence[Judged]) -> Learned:
    declined = {each.file: "it cannot be inspected" for each in judged if each.verdict.score is None}
    passes = spread_over([each for each in judged if not each.defect and each.verdict.passed], MOST_PASSES)
    others = [each for each in judged if each.file not in declined and (each.defect or not each.verdict.passed)]
    limits = limits_of(recipe)
    with one_thread():
        studied = {each.file: each for each in study(recipe, [*passes, *others])}
        off_shade = [each for each in others if is_off_shade(studied[each.file], limits)]
        shaded = with_shades(recipe, off_shade) if off_shade else Learned(recipe, {})
        studied |= {each.file: each for each in study(shaded.recipe, off_shade if shaded.notes else [])}
        declined |= {each.file: why for each in studied.values() if each.good and (why := _critical(each, limits))}
        declined |= {file: why for file, why in shaded.declined.items() if studied[file].failed & SHADE_CHECKS}
        good = [each for each in studied.values() if each.good and each.file not in declined]
        new_lot = {each.file for each in off_shade if shaded.notes}
        bad, lot = [each for each in studied.values() if not each.good], [each for each in good if each.file in new_lot]
        learned = _with_marks_and_limits(shaded.recipe, good, bad, lot)
    return Learned(learned.recipe, declined | learned.declined, [*shaded.notes, *learned.notes])


def _with_marks_and_limits(
    recipe: Recipe, good: Sequence[Studied], bad: Sequence[Studied], lot: Sequence[Studied]
) -> Learned:
    """`lot` is those of the good parts that have a new shade."""
    limits, held_out = limits_of(recipe), HeldOut.of(recipe)
    usual = {name: values[~held_out.set_aside] for name, values in held_out.readings.items()}
    tightened = _tightened(limits, usual, good, bad)
    with_lot = held_out.extended([each.readings for each in lot]).at_rates(limits, limits.rates).readings if lot else {}
    # Ink looks different on another shell.
    of_ink = {name: limit for name, limit in with_lot.items() if name.endswith(".ink")}
    moved = _widened(limits, usual, good, bad, of_ink) | tightened
    caught = {each.file for each in bad if any(each.readings[name] >= limit for name, limit in tightened.items())}
    learned = with_examples(recipe, good, bad)
    readings = limits.readings | moved | ({KNOWN_DEFECT: 1.0} if learned.notes else {})
    notes = [
        f"The limit of {name.replace('.', ' ')} moved from {limits.readings[name]:.3g} to {to:.3g}."
        for name, to in moved.items()
    ]
    recipe = with_limits(learned.recipe, limits.model_copy(update={"readings": readings}))
    declined = {file: why for file, why in learned.declined.items() if file not in caught}
    return Learned(recipe, declined, [*learned.notes, *notes])


def _critical(studied: Studied, limits: Limits) -> str:
    """Why a part that is labelled good teaches nothing, if it fails a critical check."""
    if reason := next((each.reason for each in studied.verdict.findings if each.severity == "critical"), None):
        return f"it has a critical defect ({in_words(reason).lower()})"
    return "it fails a critical check" if fails_critically(studied.readings, limits.readings) else ""


def _widened(
    limits: Limits,
    held_out: Mapping[str, Plane],
    good: Sequence[Studied],
    bad: Sequence[Studied],
    least: Mapping[str, float],
) -> dict[str, float]:
    """Never past a defect that only this check catches, nor further than `tune` could go."""
    widened: dict[str, float] = {}
    for name in (name for name in limits.readings if name.endswith(WIDENED_CHECKS)):
        limit = limits.readings[name]
        over = sorted((each.readings[name] for each in good if each.readings[name] >= limit), reverse=True)
        wanted = max(least.get(name, 0), ROOM * over[FEWEST_TO_WIDEN - 1] if len(over) >= FEWEST_TO_WIDEN else 0)
        defects = [each.readings[name] / ROOM for each in bad if each.failed == {name}]
        if wanted > limit and (wider := min([wanted, limit_at(name, held_out[name], RATES[0]), *defects])) > limit:
            widened[name] = wider
    return widened


def _tightened(
    limits: Limits, held_out: Mapping[str, Plane], good: Sequence[Studied], bad: Sequence[Studied]
) -> dict[str, float]:
    """For each defect that passes, a limit that it nearly reaches, if no known good part reads as high."""
    tightened: dict[str, float] = {}
    for missed in (each for each in bad if each.verdict.passed):
        name = max(held_out, key=lambda name: missed.readings[name] / limits.readings[name])
        highest = max([held_out[name].max(), *(each.readings[name] for each in good)])
        if (limit := missed.readings[name] / ROOM) > max(highest, NEAR_LIMIT * limits.readings[name]):
            tightened[name] = min(limit, tightened.get(name, limits.readings[name]))
    return tightened
