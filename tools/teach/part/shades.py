"""Learns new shades of a product, such as another lot's gelatin, from parts whose imprint proves what they are."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from models.arrays import Plane
from models.part.checks import check_named
from models.part.examples import fails_critically
from models.part.gauges import colour_change, norms_member
from models.part.shades import SHADES, shade_type
from models.recipe import Recipe, array_bytes
from tools.teach.gauges import spread_of
from tools.teach.judged import Learned
from tools.teach.part.limits import HeldOut, limits_of
from tools.teach.part.studied import Studied

CHECKS = {"shade", "colour"}
FEWEST = 5  # captures of one shade: more than wrong labels bring together by chance
MOST_DISSENT = 0.25  # bad labels to each good one, among parts with nothing else wrong
FARTHEST = 2  # times the limit of colour: beyond it, this is another product's colour, whatever its print says
MOST_SHADES = 32
PRINT_SHOWN = 0.5  # of one print: enough to have been read
EXCESS = (0.1, 1.5)  # of a limit: less is chance, and more would blind the check


def with_shades(recipe: Recipe, studied: Sequence[Studied]) -> Learned:
    limits, norms = limits_of(recipe).readings, recipe.array(norms_member("colour"))
    spread = norms[:, 1].max(axis=0)

    def offsets(parts: Sequence[Studied]) -> Plane:
        return np.array([each.colour - norms[each.face, 0] for each in parts]).reshape(-1, len(spread))

    def near(values: Plane, centre: Plane) -> Plane:
        return np.asarray(np.abs((values - centre) / spread).max(axis=1) < limits["shade"])

    off_shade = [each for each in studied if each.failed & CHECKS]
    verified = [each for each in off_shade if _imprint_verifies(each, limits)]
    dissent = offsets(
        [
            each
            for each in verified
            if not each.good and all(name in CHECKS or name.endswith("ink") for name in each.failed)
        ]
    )
    left = [each for each in verified if each.good]
    declined: dict[Path, str] = {
        each.file: "its shade is new, and its imprint does not verify"
        for each in off_shade
        if each.good and not _imprint_verifies(each, limits) and fails_critically(each.readings, limits) <= CHECKS
    }
    shades, notes = recipe.array(SHADES) if SHADES in recipe.members else None, []
    while left:
        values = offsets(left)
        alike = max((near(values, each) for each in values), key=np.count_nonzero)
        parts, left = ([each for each, at in zip(left, alike, strict=True) if at == side] for side in (True, False))
        centre, why = np.median(values[alike], axis=0), ""
        if len(parts) < FEWEST:
            why = f"its shade is new, and fewer than {FEWEST} good captures show it"
        elif colour_change(centre) > FARTHEST * limits["colour"]:
            why = "it has another colour, and not another shade"
        elif near(dissent, centre).sum() > MOST_DISSENT * len(parts):
            why = "others of its shade are labelled bad"
        elif shades is not None and len(shades) >= MOST_SHADES:
            why = f"the recipe has {MOST_SHADES} shades already, and must be taught again"
        else:
            excess = _excess(recipe, parts)
            row = centre, np.maximum(spread, spread_of(values[alike])), tuple(excess.values())
            new = np.array([row], shade_type(len(centre), list(excess)))
            shades = new if shades is None else np.append(shades, new)
            notes.append(f"Learned a new shade from {len(parts)} captures whose imprint verifies.")
            if looser := [f"{name.replace('.', ' ')} by {by / limits[name]:.0%}" for name, by in excess.items() if by]:
                notes.append(f"For that shade alone, these limits are looser: {', '.join(looser)}. Test it on defects.")
        declined |= {each.file: why for each in parts if why}
    members = {} if shades is None else {SHADES: array_bytes(shades)}
    return Learned(Recipe(recipe.manifest, {**recipe.members, **members}), declined, notes)


def _imprint_verifies(part: Studied, limits: Mapping[str, float]) -> bool:
    """Print is in view, and colour is all that is critically wrong."""
    shown = part.print_shown >= PRINT_SHOWN and "print_missing" not in part.verdict.reasons
    return shown and fails_critically(part.readings, limits) <= CHECKS


def _excess(recipe: Recipe, parts: Sequence[Studied]) -> dict[str, float]:
    """By medians, which a few bad parts among them do not move. No critical check has any."""
    limits, excess = limits_of(recipe).readings, {}
    for name, usual in HeldOut.of(recipe).readings.items():
        if check_named(name).severity != "critical" and name not in CHECKS:
            share = float(np.median([each.readings[name] for each in parts]) - np.median(usual)) / limits[name]
            excess[name] = min(share, EXCESS[1]) * limits[name] if share > EXCESS[0] else 0
    return excess
