"""What a pouch holds, set against its order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from models.verdict import Finding, Order, Outline, Sighting, Verdict

COUNT_ERROR = 2.0  # the score of a pouch whose pieces are all clear, but not those ordered
HIGHEST_SCORE = 10.0


@dataclass(frozen=True)
class Evidence:
    """What is known of one piece. Each measure is 1 at its limit."""

    outline: Outline
    item: str = ""
    share: float = 1
    colour_misfit: float = 0
    shape_misfit: float = 0
    undersized: bool = False

    doubt: float = 0
    """That it is the rival, or something never taught."""

    rival: tuple[str, float] = ("", 1)


def portions(order: Order) -> Counter[tuple[str, float]]:
    """How many whole tablets (1) and halves (0.5) of each item."""
    wanted: Counter[tuple[str, float]] = Counter()
    for item, quantity in order.items():
        wanted[item, 1], wanted[item, 0.5] = divmod(round(2 * quantity), 2)
    return wanted


def reconcile(pieces: Sequence[Evidence], order: Order) -> Verdict:
    """Passes only if each piece is surely one ordered tablet or half, and each of those is a piece."""
    wanted = portions(order)

    def claim(*choices: tuple[str, float]) -> bool:
        for portion in choices:
            if wanted[portion] > 0:
                wanted[portion] -= 1
                return True
        return False

    sure = [piece for piece in pieces if _score(piece) < 1]
    unsure = [piece for piece in pieces if _score(piece) >= 1]
    surplus = [piece for piece in sure if not claim((piece.item, piece.share))]
    findings = []
    for piece in unsure:
        either = (piece.item, 1), (piece.item, 0.5)
        if piece.colour_misfit >= 1:
            findings.append(Finding("foreign", (), piece.outline))
        elif piece.shape_misfit >= 1 and piece.undersized:
            claim(*either)
            findings.append(Finding("broken", (piece.item,), piece.outline))
        elif piece.shape_misfit >= 1:
            ordered = claim(*either)
            findings.append(Finding("cannot_confirm" if ordered else "foreign", (piece.item,) * ordered, piece.outline))
        elif claim((piece.item, piece.share), piece.rival):
            findings.append(Finding("cannot_confirm", tuple(sorted({piece.item, piece.rival[0]})), piece.outline))
        else:
            surplus.append(piece)
    strays = []
    for piece in surplus:
        if piece.share == 0.5 and claim((piece.item, 1)):
            findings.append(Finding("broken", (piece.item,), piece.outline))
        elif piece.share == 1 and claim((piece.item, 0.5)):
            findings.append(Finding("extra", (piece.item,), piece.outline))
        else:
            strays.append(piece)
    for rank, piece in enumerate(strays):
        findings.append(Finding("wrong" if rank < wanted.total() else "extra", (piece.item,), piece.outline))
    findings += [Finding("missing", (item,)) for item in dict.fromkeys(item for item, _ in +wanted)]

    miscounted = surplus or +wanted or len(pieces) != portions(order).total()
    score = max([COUNT_ERROR if miscounted else 0.0, *map(_score, pieces)])
    sightings = tuple(Sighting(piece.item, piece.share, piece.outline) for piece in sure)
    return Verdict(min(score, HIGHEST_SCORE), tuple(findings), sightings)


def _score(piece: Evidence) -> float:
    return max(piece.colour_misfit, piece.shape_misfit, piece.doubt)
