"""Verdicts in words."""

from collections.abc import Iterable, Mapping

from models.verdict import Finding


def in_words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def item_label(item: str, item_names: Mapping[str, str]) -> str:
    return f"{item_names[item]} ({item})" if item_names.get(item, item) != item else item


def describe(finding: Finding, item_names: Mapping[str, str]) -> str:
    """For example "Missing: Paracetamol 500 mg (024503)"."""
    items = ", ".join(item_label(item, item_names) for item in finding.items)
    return f"{in_words(finding.reason)}: {items}" if items else in_words(finding.reason)


def describe_all(findings: Iterable[Finding], item_names: Mapping[str, str]) -> list[str]:
    """Findings that read alike are given once."""
    return list(dict.fromkeys(describe(finding, item_names) for finding in findings))


def shown_score(score: float | None) -> str:
    """Never rounded up to the threshold."""
    return "-" if score is None else f"{min(score, 0.99) if score < 1 else score:.2f}"
