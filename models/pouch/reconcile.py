"""What a pouch holds, set against its order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from models.verdict import Finding, Order, Outline, Sighting, Verdict

COUNT_ERROR = 2.0  # the score of a pouch whose pieces are all clear, but not those ordered
HIGHEST_SCORE = 10.0
QUARTER = 0.25


@dataclass(frozen=True)
class Evidence:
    """What is known of one piece or mark. Each measure is 1 at its limit."""

    outline: Outline
    item: str = ""
    share: float = 1
    material_misfit: float = 0
    outline_misfit: float = 0
    imprint_misfit: float = 0
    undersized: bool = False

    doubt: float = 0
    """That it is the rival, or something never taught."""

    rival: tuple[str, float] = ("", 1)

    @property
    def score(self) -> float:
        return float(max(self.material_misfit, self.outline_misfit, self.imprint_misfit, self.doubt))


def portions(order: Order) -> Counter[tuple[str, float]]:
    """How many whole tablets (1), halves (0.5) and quarters of each item."""
    wanted: Counter[tuple[str, float]] = Counter()
    for item, quantity in order.items():
        wanted[item, 1], quarters = divmod(round(4 * quantity), 4)
        wanted[item, 0.5], wanted[item, QUARTER] = divmod(quarters, 2)
    return wanted


def reconcile(pieces: Sequence[Evidence], order: Order) -> Verdict:
    """Passes only if each piece is surely one ordered tablet or half, and each of those is a piece.

    A quarter has no shape that could be taught, so a fragment in its place is left to a person.
    """
    wanted, findings = portions(order), []

    def claim(*choices: tuple[str, float]) -> bool:
        for portion in choices:
            if wanted[portion] > 0:
                wanted[portion] -= 1
                return True
        return False

    def fault(reason: str, outline: Outline, *items: str) -> None:
        findings.append(Finding(reason, items, outline, severity="critical"))

    def unconfirmed(outline: Outline, *items: str) -> None:
        findings.append(Finding("cannot_confirm", tuple(sorted(set(items))), outline))

    sure = [piece for piece in pieces if piece.score < 1]
    surplus = [piece for piece in sure if not claim((piece.item, piece.share))]
    for piece in (piece for piece in pieces if piece.score >= 1):
        either = (piece.item, piece.share), (piece.item, 1), (piece.item, 0.5)
        quartered = next((item for item, share in +wanted if share == QUARTER), None)
        if quartered and piece.undersized and piece.outline_misfit >= 1:
            claim((quartered, QUARTER))
            unconfirmed(piece.outline, quartered)
        elif piece.material_misfit >= 1:
            fault("foreign", piece.outline)
        elif piece.outline_misfit >= 1 and piece.undersized:
            claim(*either)
            fault("broken", piece.outline, piece.item)
        elif max(piece.outline_misfit, piece.imprint_misfit) >= 1:
            if not claim(*either):
                fault("foreign", piece.outline)
            elif piece.outline_misfit >= 1:
                unconfirmed(piece.outline, piece.item)
            else:
                fault("wrong_imprint", piece.outline, piece.item)
        elif claim((piece.item, piece.share), piece.rival):
            unconfirmed(piece.outline, piece.item, piece.rival[0])
        else:
            surplus.append(piece)
    strays = []
    for piece in surplus:
        if piece.share == 0.5 and claim((piece.item, 1)):
            fault("broken", piece.outline, piece.item)
        elif claim((piece.item, 0.5), (piece.item, QUARTER)):
            fault("extra", piece.outline, piece.item)
        else:
            strays.append(piece)
    for rank, piece in enumerate(strays):
        fault("wrong" if rank < wanted.total() else "extra", piece.outline, piece.item)
    for item in dict.fromkeys(item for item, _ in +wanted):
        fault("missing", (), item)

    miscounted = surplus or +wanted or len(pieces) != portions(order).total()
    score = max([COUNT_ERROR if miscounted else 0.0, *(piece.score for piece in pieces)])
    sightings = tuple(Sighting(piece.item, piece.share, piece.outline) for piece in sure)
    return Verdict(min(score, HIGHEST_SCORE), tuple(findings), sightings)
