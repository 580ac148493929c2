"""Truth files: what is really wrong with each pouch of a test set."""

from pathlib import Path

from edge.orders.table import TableRefusal, parse_table, table_bytes


def read_truth(path: Path) -> dict[str, str | None]:
    """Each pouch's defect, or None for a right pouch."""
    truth: dict[str, str | None] = {}
    for line, (pouch, error) in parse_table(table_bytes(path), str(path), ("pouch", "error")):
        if not pouch or not error:
            raise TableRefusal(
                str(path), line, 'A cell is empty. Give a pouch and its error, or "none" if it is right.'
            )
        defect = None if error.casefold() == "none" else error.casefold()
        if truth.setdefault(pouch, defect) != defect:
            raise TableRefusal(str(path), line, f'Pouch "{pouch}" has another error above. Keep one row for it.')
    return truth
