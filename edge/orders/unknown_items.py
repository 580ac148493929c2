"""The warning about items that are on order but not in a recipe. No pouch with one can pass."""

from collections.abc import Iterable, Mapping

MOST_NAMED = 10


def unknown_items(items: Iterable[str], orderable: Mapping[str, str] | None) -> str:
    """A warning that suggests what was meant, or "". `orderable` is the recipe's items with their names, if any."""
    if orderable is None or not (unknown := sorted(set(items) - set(orderable))):
        return ""
    spellings: dict[str, list[str]] = {}
    for item, name in orderable.items():
        for spelling in {_loosely(item), _loosely(name or item)}:
            spellings.setdefault(spelling, []).append(item)
    named = [
        f"{item} (did you mean {' or '.join(meant)}?)" if (meant := spellings.get(_loosely(item))) else item
        for item in unknown[:MOST_NAMED]
    ]
    more = f" and {len(unknown) - MOST_NAMED:,} more" if len(unknown) > MOST_NAMED else ""
    noun, them = ("item", "it") if len(unknown) == 1 else ("items", "them")
    return (
        f"The recipe lacks {noun} {', '.join(named)}{more}. No pouch with {them} can pass. "
        f"Correct the orders, or teach {them}."
    )


def _loosely(item: str) -> str:
    """Without what spreadsheets and typists change: leading zeros, a decimal zero, letter case and punctuation."""
    return "".join(filter(str.isalnum, item.casefold().removesuffix(".0").removesuffix(",0"))).lstrip("0")
