"""verdicts.py SAMPLES prints this computer's verdicts; verdicts.py SAMPLES EXPECTED compares them with another's."""

import json
import platform
import sys
from pathlib import Path

from edge.orders.parsing import read_orders
from hw.images import find_images, read_image
from models.inspector import SCORE_TOLERANCE, Inspector
from models.recipe import read_recipe

MOST_CAPTURES = 100  # of each kind, as emulation is slow


def verdicts(samples: Path) -> dict[str, tuple[bool, list[str], float]]:
    orders, found = read_orders(samples / "pouches" / "orders.csv"), {}
    for kind in ("capsules", "pouches"):
        inspector, paths = Inspector(read_recipe(samples / f"{kind}.recipe")), find_images(samples / kind / "test")
        inspector.prove()
        for path in paths[:: -(-len(paths) // MOST_CAPTURES)]:
            verdict = inspector.inspect([read_image(path)], orders[path.stem] if kind == "pouches" else None)
            found[str(path.relative_to(samples))] = (verdict.passed, sorted(verdict.reasons), verdict.score or 0)
    return found


def compare(found: dict[str, tuple[bool, list[str], float]], expected: dict[str, list]) -> bool:
    different = [name for name in expected if list(found[name][:2]) != expected[name][:2]]
    gap = max(abs(found[name][2] - score) / max(score, 1) for name, (_, _, score) in expected.items())
    passes = sum(passed for passed, _, _ in found.values())
    for name in different:
        print(f"{name}: {found[name]}, but expected {expected[name]}")
    print(
        f"{platform.machine()}: {len(found) - len(different)} of {len(found)} verdicts and their reasons agree, "
        f"{passes} of them passes. Scores differ by {gap:.2g} at most."
    )
    return not different and gap <= SCORE_TOLERANCE and 0 < passes < len(found)


if __name__ == "__main__":
    here = verdicts(Path(sys.argv[1]))
    if len(sys.argv) == 2:
        print(json.dumps(here))
    elif not compare(here, json.loads(Path(sys.argv[2]).read_text())):
        sys.exit(1)
