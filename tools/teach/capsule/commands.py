"""What `pillsight teach capsule` and `pillsight tune` do and say."""

from pathlib import Path

from rich.console import Console
from rich.table import Table

from edge.commands.program import printable
from hw.whole_file import write_whole
from models.capsule.settings import Settings
from models.recipe import Recipe, read_recipe
from models.refusal import Refusal
from tools.evaluate.evaluation import evaluate
from tools.evaluate.inspecting import images_at
from tools.reports.wording import percent
from tools.teach.capsule import teach_capsule
from tools.teach.capsule.thresholds import DEFAULT_RATE, Choice, at_rate, choose, held_out_scores, require_rate
from tools.teach.capsule.weights import load_filters

CURVE = (0.001, 0.002, 0.005, 0.01, 0.02, DEFAULT_RATE, 0.05, 0.1)


def teach_folder(folder: Path, out: Path, rate: float | None, weights: Path | None, print_only: bool) -> None:
    if print_only and weights:
        raise Refusal("--print-only uses no weights. Give --weights or --print-only, not both.")
    rate = DEFAULT_RATE if rate is None else rate
    require_rate(rate)
    _require_file(out)
    paths = images_at(folder)
    teaching = teach_capsule(paths, None if print_only else load_filters(weights), rate)
    for path, cause in teaching.set_aside.items():
        print(printable(f"Set aside {path}: {cause}"))
    print(f"Taught from {len(paths) - len(teaching.set_aside)} of {len(paths)} captures.")
    for half in Settings.model_validate(teaching.recipe.manifest.settings).halves:
        showing = "always in view, so a capsule without it is rejected" if half.always_shown else "at any roll"
        print(f"The {half.name} has print, {showing}." if half.printed else f"The {half.name} has no print.")
    if share := teaching.recipe.manifest.unverified_share:
        print(f"{percent(share)} of the captures showed no print. A line needs several views to verify every capsule.")
    if print_only:
        print("This recipe is print-only: it does not look for cracks, scratches or dents.")
    _save(teaching.recipe, rate, out)


def tune_recipe(recipe_file: Path, test_folder: Path | None, rate: float | None, out: Path | None) -> None:
    if out and rate is None:
        raise Refusal("--out needs a rate to write the recipe at. Add --false-reject-rate.")
    recipe = read_recipe(recipe_file)
    scores = held_out_scores(recipe)
    settings = Settings.model_validate(recipe.manifest.settings)
    if out and rate is not None:
        _require_file(out)
        _save(at_rate(recipe, rate), rate, out)
    if test_folder or not out:
        rates = sorted({*CURVE, settings.false_reject_rate, *([] if rate is None else [rate])})
        _show_curve(recipe, settings, [choose(scores, each) for each in rates], test_folder)


def _show_curve(recipe: Recipe, settings: Settings, choices: list[Choice], test_folder: Path | None) -> None:
    table = Table("Rate", "Rejects from score", "Held-out good rejected", "95% interval", box=None)
    groups = {}
    if test_folder:
        evaluation = evaluate(recipe, test_folder, None, None)
        groups = {"Test good rejected": evaluation.good, "Test bad caught": evaluation.bad}
    for title in groups:
        table.add_column(title)
    for choice in choices:
        score = choice.threshold / settings.threshold
        table.add_row(
            f"{choice.rate:g}" + " (now)" * (choice.rate == settings.false_reject_rate),
            f"{score:.2f}",
            f"{choice.rejected} of {choice.held_out}",
            " to ".join(map(percent, choice.interval)),
            *(f"{sum(trial.rank >= score for trial in group)} of {len(group)}" for group in groups.values()),
        )
    Console().print(table)


def _require_file(out: Path) -> None:
    if out.is_dir():
        raise Refusal(f"{out} is a folder. Give --out a file name, such as capsule.recipe.")


def _save(recipe: Recipe, rate: float, out: Path) -> None:
    write_whole(out, recipe.to_bytes())
    choice = choose(held_out_scores(recipe), rate)
    low, high = map(percent, choice.interval)
    print(
        f"The threshold is set to reject at most {percent(rate)} of good views. It rejects {choice.rejected} of the "
        f"{choice.held_out} that teaching held out, which puts the true rate between {low} and {high} (95% interval)."
    )
    print(printable(f"Wrote {out}, version {recipe.version}."))
