"""A capsule or tablet recipe's limits in words, for its dossier."""

from models.part.checks import check_named
from models.part.examples import DEFECTS, HARMLESS, KNOWN_DEFECT
from models.part.settings import Limits
from models.part.shades import SHADES
from models.recipe import Recipe
from models.wording import in_words

_LEARNED = {SHADES: "Learned shades", DEFECTS: "Examples of defects", HARMLESS: "Harmless marks"}


def describe(recipe: Recipe) -> tuple[dict[str, str], dict[str, str]]:
    """Its limits, and no items."""
    limits, scale = Limits.model_validate(recipe.manifest.settings["limits"]), recipe.manifest.mm_per_px
    described = {
        f"{in_words(name.replace('.', ' '))} ({check_named(name).severity})": f"{limit:.4g}"
        for name, limit in limits.readings.items()
        if name != KNOWN_DEFECT
    }
    described |= {f"False-reject rate, {severity}": f"{100 * rate:.3g}%" for severity, rate in limits.rates.items()}
    for severity, size in limits.sizes_px.items():
        described[f"A {severity} defect passes under"] = f"{size * scale:.3g} mm" if scale else f"{size:.3g} px"
    counts = {words: len(recipe.array(member)) for member, words in _LEARNED.items() if member in recipe.members}
    return described | {words: str(count) for words, count in counts.items() if count}, {}
