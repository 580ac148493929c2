"""Verdicts in words."""

from collections.abc import Iterable, Mapping

from models.verdict import Finding


def in_words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def item_label(item: str, item_names: Mapping[str, str]) -> str:
    return f"{item_names[item]} ({item})" if item_names.get(item, item) != item else item


def describe(finding: Finding, item_names: Mapping[str, str]) -> str:
    """For example "Missing: Paracetamol 500 mg (024503)", or "Spot (major, 0.6 mm)"."""
    items = ", ".join(item_label(item, item_names) for item in finding.items)
    if items:
        return f"{in_words(finding.reason)}: {items}"
    if finding.severity is None or finding.size_px is None:
        return in_words(finding.reason)
    size = f"{finding.size_px:.0f} px" if finding.size_mm is None else f"{finding.size_mm:.1f} mm"
    return f"{in_words(finding.reason)} ({finding.severity}, {size})"


def describe_all(findings: Iterable[Finding], item_names: Mapping[str, str]) -> list[str]:
    """Findings that read alike are given once."""
    return list(dict.fromkeys(describe(finding, item_names) for finding in findings))


def shown_score(score: float | None) -> str:
    """Never rounded up to the threshold."""
    return "-" if score is None else f"{min(score, 0.99) if score < 1 else score:.2f}"
