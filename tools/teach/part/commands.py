"""What `pillsight teach part` and `pillsight tune` do and say."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge.commands.program import printable
from hw.whole_file import write_whole
from models.part.settings import Limits, Rig
from models.recipe import Recipe, read_recipe
from models.refusal import Refusal
from models.verdict import Severity
from tools.evaluate.inspecting import images_at
from tools.evaluate.labelled import GOOD_FOLDER
from tools.reports.wording import certificate_in_words, percent
from tools.teach.authorship import with_step
from tools.teach.part import teach_part
from tools.teach.part.certificate import certified
from tools.teach.part.limits import (
    DEFAULT_RATE,
    HeldOut,
    limits_of,
    require_rate,
    shared_between_classes,
    tunable,
    with_limits,
)
from tools.teach.part.trade_off import show_trade_off
from tools.teach.weights import load_filters

LARGEST_SIZES = {"major": 0.25, "minor": 1.0}  # of the part's width: beyond them, a defect of the whole could pass


@dataclass(frozen=True)
class Scale:
    """Either of two ways to give it."""

    mm_per_px: float | None
    length_mm: float | None

    def __post_init__(self) -> None:
        if self.mm_per_px is not None and self.length_mm is not None:
            raise Refusal("--mm-per-px and --length-mm say the same thing. Give one of them.")
        if any(each is not None and not 0 < each < math.inf for each in (self.mm_per_px, self.length_mm)):
            raise Refusal("A scale or length must be above zero. Give it in millimetres.")

    def of(self, recipe: Recipe) -> float | None:
        if self.length_mm:
            return self.length_mm / _rig_of(recipe).size.length
        return self.mm_per_px or recipe.manifest.mm_per_px


def teach_folder(
    folder: Path, out: Path, rate: float | None, scale: Scale, weights: Path | None, print_only: bool, int8: bool
) -> None:
    if print_only and (weights or int8):
        raise Refusal(
            f"--print-only uses no weights. Give {'--weights' if weights else '--int8'} or --print-only, not both."
        )
    rate = DEFAULT_RATE if rate is None else rate
    require_rate(rate)
    _require_file(out)
    paths = images_at(folder)
    teaching = teach_part(paths, None if print_only else load_filters(weights), rate, int8)
    for path, cause in teaching.set_aside.items():
        print(printable(f"Set aside {path}: {cause}"))
    print(f"Taught from {len(paths) - len(teaching.set_aside)} of {len(paths)} captures.", *teaching.learned, sep="\n")
    recipe = teaching.recipe
    if share := recipe.manifest.unverified_share:
        print(
            f"{percent(share)} of the captures showed no print, which proves no identity. A line rejects such parts, "
            "unless another view shows their print or its configuration waives this."
        )
    if print_only:
        print("This recipe is print-only: it does not look for cracks, scratches or dents.")
    recipe = with_limits(recipe, limits_of(recipe), scale.of(recipe))
    _save(with_step(recipe, "teach", labels=dict.fromkeys(paths, GOOD_FOLDER)), out)


def tune_recipe(
    recipe_file: Path,
    test_folder: Path | None,
    rate: float | None,
    class_rates: Mapping[Severity, float | None],
    sizes_mm: Mapping[Severity, float | None],
    scale: Scale,
    out: Path | None,
) -> None:
    rates = {severity: each for severity, each in class_rates.items() if each is not None}
    for each in rates.values():
        require_rate(each)
    rates = rates if rate is None else shared_between_classes(rate) | rates
    sizes = {severity: each for severity, each in sizes_mm.items() if each is not None}
    if out and not (rates or sizes or scale.mm_per_px or scale.length_mm):
        raise Refusal("--out needs a setting to write the recipe at. Add --false-reject-rate, or a limit for a class.")
    recipe = tunable(parent := read_recipe(recipe_file))
    limits = HeldOut.of(recipe).at_rates(limits_of(recipe), rates)
    limits = _with_sizes(limits, sizes, scale.of(recipe), _rig_of(recipe))
    tuned = with_limits(recipe, limits, scale.of(recipe))
    if out:
        _require_file(out)
        _save(with_step(tuned, "tune", parent), out)
    if test_folder or not out:
        show_trade_off(tuned, limits_of(recipe), test_folder)


def _with_sizes(limits: Limits, sizes_mm: Mapping[Severity, float], mm_per_px: float | None, rig: Rig) -> Limits:
    if not sizes_mm:
        return limits
    if not mm_per_px:
        raise Refusal("The recipe does not know its scale. Add --length-mm with the part's length, or --mm-per-px.")
    for severity, size in sizes_mm.items():
        if not 0 <= size <= (largest := LARGEST_SIZES[severity] * 2 * rig.size.radius * mm_per_px):
            raise Refusal(f"--{severity}-mm {size:g} is out of range for a part of this size. Give 0 to {largest:.2f}.")
    sizes_px = {severity: size / mm_per_px for severity, size in sizes_mm.items()}
    return limits.model_copy(update={"sizes_px": limits.sizes_px | sizes_px})


def _rig_of(recipe: Recipe) -> Rig:
    return Rig.model_validate(recipe.manifest.settings["rig"])


def _require_file(out: Path) -> None:
    if out.is_dir():
        raise Refusal(f"{out} is a folder. Give --out a file name, such as part.recipe.")


def _save(recipe: Recipe, out: Path) -> None:
    recipe = certified(recipe)
    write_whole(out, recipe.to_bytes())
    print(*certificate_in_words(recipe), sep="\n")
    limits, held_out = limits_of(recipe), HeldOut.of(recipe)
    rejected, (low, high) = held_out.rejected(limits)
    if limits.rates:
        aims = " and ".join(f"{percent(rate)} as {severity}" for severity, rate in limits.rates.items())
        print(f"The limits aim to reject, of good views, {aims}. No tuning moves the critical limits.")
    for severity, size_px in limits.sizes_px.items():
        print(f"A {severity} defect under {size_px * (recipe.manifest.mm_per_px or 0):.2g} mm passes.")
    aside = f", counting the {held_out.set_aside.sum()} set aside" * bool(held_out.set_aside.any())
    print(
        f"Held out, {rejected} of the {len(held_out.set_aside)} teaching captures reach a limit{aside}. So the true "
        f"rate is between {percent(low)} and {percent(high)} (95% interval), and these captures prove no lower one."
    )
    print(printable(f"Wrote {out}, version {recipe.version}, model {recipe.model_hash}."))
