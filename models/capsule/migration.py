"""Gives a capsule recipe of format 1 today's checks. Its graphs stay as they are.

Its one threshold goes on loosening the major and minor limits, and no longer the critical ones. Checks that it lacked
get usual limits, and what they need to know of the rig comes from its reference frames.
"""

import math
from typing import Any

import numpy as np

from models.arrays import Plane
from models.capsule.alignment import Aligner, Found
from models.capsule.detectors import PORTRAITS
from models.capsule.settings import CapsuleSettings, Half, Shell
from models.capsule.unwrap import ROWS
from models.part.checks import CHECKS, HELD_OUT, SET_ASIDE, readings_table
from models.part.gauges import norms_member
from models.part.geometry import Size
from models.part.grading import SHOWN
from models.part.lighting import DARK_LEVELS
from models.part.settings import Limits, Rig
from models.part.surface import CLASSIFIER, COUNTED
from models.part.surroundings import FIXTURES, usual_edges
from models.recipe import Recipe, array_bytes
from models.refusal import Refusal

RENAMED = {"portraits/strips.npy": PORTRAITS, "surface/judge.tflite": CLASSIFIER}
REPLACED = ("gauges/length.npy", "gauges/shape.npy", "held_out_scores.npy")
PAST_SEAM_PX = 6
IDENTITY = 0.6  # of a stroke's contrast: between the least and the most that teaching may choose
WITHOUT_FLECKS = 0.8  # print and marks read about this share of what they did, now that flecks are left out
# The old classifier takes most cracks for scratches, so any mark that reads 1.25 times its limit is critical.
OLD_CLASSES = np.array([[1, 0, 0.4], [1, 0, 0.5], [1, 1, 0.4], [1, 1, 0.4], [1, 0, 0.4]], np.float32)


def migrate(recipe: Recipe) -> Recipe:
    old: dict[str, Any] = recipe.manifest.settings
    halves = tuple(Half.model_validate(half) for half in old["halves"])
    aligner = Aligner(Size(**old["rig"]["size"]), old["rig"]["edge_level"])
    frames = (recipe.array(reference.member) for reference in recipe.manifest.references)
    if not (found := [each for each in map(aligner.find, frames) if isinstance(each, Found)]):
        raise Refusal("The recipe's reference frames show no capsule. Teach it again.")
    ground = np.mean([each.thumbnail.ground for each in found], axis=0) + 1e-6
    rig = Rig(
        size=aligner.size,
        ground=tuple((ground * old["rig"]["ground"] / ground.mean()).tolist()),
        **{name: old["rig"][name] for name in ("edge_level", "white", "softest")},
    )
    colour = recipe.array("gauges/colour.npy")
    colours = _shell_colours(colour[0], old["rig"]["shell"], rig.white)
    shell = Shell(cap_end=old["rig"]["cap_end"], colours=colours.tolist(), seam=halves[0].columns[1] - PAST_SEAM_PX)
    limits, bounds = _limits(recipe, halves)

    arrays = {
        norms_member("size"): recipe.array("gauges/length.npy")[None],
        norms_member("colour"): np.array([[0 * colour[0], colour[1]]]),
        norms_member("outline"): recipe.array("gauges/shape.npy")[None],
        FIXTURES: usual_edges([aligner.view(each.cap_first(old["rig"]["cap_end"]), rig, shell) for each in found]),
        COUNTED: OLD_CLASSES,
        HELD_OUT: readings_table(bounds),
        SET_ASIDE: np.zeros(len(bounds["shade"]), bool),
    }
    members = {RENAMED.get(name, name): member for name, member in recipe.members.items() if name not in REPLACED}
    settings = CapsuleSettings.model_validate({"rig": rig, "shell": shell, "halves": halves, "limits": limits})
    update = {
        "settings": settings.model_dump(mode="json"),
        "print_shares": {half.name: _least_share_shown(recipe, half) for half in halves if half.printed},
    }
    members |= {name: array_bytes(array) for name, array in arrays.items()}
    return Recipe(recipe.manifest.model_copy(update=update), members)


def _shell_colours(usual: Plane, shell: float, white: float) -> Plane:
    """From the hues and the difference in shade that the colour gauge kept, and the mean level."""
    relative = np.exp(usual[:6].reshape(2, 3) + np.array([[0.5], [-0.5]]) * usual[6])
    dark = DARK_LEVELS * white / 255
    colours: Plane = np.maximum(relative * (shell + dark) / relative.mean() - dark, 1e-3)
    return colours


def _limits(recipe: Recipe, halves: tuple[Half, ...]) -> tuple[Limits, dict[str, Plane]]:
    """And held-out readings for `tune`. Only each capsule's score was kept, which bounds every one of its readings."""
    old: dict[str, Any] = recipe.manifest.settings
    was, threshold, scores = old["limits"], old["threshold"], recipe.array("held_out_scores.npy")
    tunable = {"shade": was["colour"], "outline": was["shape"]}
    length = was["length"] * float(recipe.array("gauges/length.npy")[1, 0])
    hue = was["colour"] * float(recipe.array("gauges/colour.npy")[1, :7].max())
    limits = {"foreign": CHECKS["foreign"].least, "length": min(length, CHECKS["length"].most)}
    limits["colour"] = max(hue, CHECKS["colour"].least)
    for half in halves:
        tunable[f"{half.name}.marks"] = WITHOUT_FLECKS * was["spots"]
        if half.printed:
            tunable[f"{half.name}.print"] = WITHOUT_FLECKS * was[f"{half.name}_print"]
            tunable[f"{half.name}.ink"] = was[f"{half.name}_ink"]
            limits |= {f"{half.name}.identity": IDENTITY, f"{half.name}.stray_ink": CHECKS["stray_ink"].least}
    # Below their limits, these checks' shares were squared in the score.
    limits |= {name: limit * max(threshold, math.sqrt(threshold)) for name, limit in tunable.items()}
    bounds = {name: limit * np.maximum(scores, np.sqrt(scores)) for name, limit in tunable.items()}
    if surface := was.get("surface"):
        limits |= {"surface": surface * threshold, "blemish": surface * threshold, "breach": surface}
        bounds |= dict.fromkeys(("surface", "blemish"), surface * scores)
    return Limits(readings=limits), bounds


def _least_share_shown(recipe: Recipe, half: Half) -> float:
    """Teaching did not keep how often it saw a print. This is half of what free rolling would show."""
    if half.always_shown:
        return 1
    by_row = np.square(recipe.array(f"{half.name}/ink.npy")).sum(axis=1)
    in_view = np.convolve(np.append(by_row, by_row[: ROWS - 1]), np.ones(ROWS), "valid") / by_row.sum()
    return float(np.mean(in_view >= SHOWN)) / 2
