"""Notes in a recipe who taught it, when, with which Pillsight and from which captures."""

import getpass
import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from edge.commands.program import printable
from hw.images import UnreadableImage, read_image
from models.history import SEEN_CAPTURES, Action, SeenCapture, SeenCaptures, Step, pixels_hash
from models.recipe import Recipe
from tools.teach.parallel import in_threads

NAME_VARIABLE = "PILLSIGHT_USER"


def with_step(
    recipe: Recipe,
    action: Action,
    parent: Recipe | None = None,
    labels: Mapping[Path, str] | None = None,
    pixel_hashes: Mapping[Path, str] | None = None,
) -> Recipe:
    """The recipe with its parent's history and one more step. That is another version of the same model.

    `labels` has each capture that the step saw. Those in `pixel_hashes` need not be decoded again.
    """
    history, earlier = (parent.manifest.history, parent.seen_captures) if parent else ((), [])
    seen = _seen(len(history) + 1, labels or {}, pixel_hashes or {})
    step = Step(
        action=action,
        user=_teacher(),
        at=datetime.now(timezone.utc).replace(microsecond=0),
        software=version("pillsight"),
        captures=len(seen),
        parent=parent.version if parent else None,
    )
    members = {**recipe.members, SEEN_CAPTURES: SeenCaptures.dump_json(earlier + seen)}
    return Recipe(recipe.manifest.model_copy(update={"history": (*history, step)}), members)


def _teacher() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return printable(os.environ.get(NAME_VARIABLE) or getpass.getuser())
    return "(unknown)"


def _seen(step: int, labels: Mapping[Path, str], pixel_hashes: Mapping[Path, str]) -> list[SeenCapture]:
    def hashed(file: Path) -> SeenCapture | None:
        with suppress(UnreadableImage):
            return SeenCapture(
                step=step,
                name=printable("/".join(_last_names(file))),
                label=printable(labels[file]),
                pixels_sha256=pixel_hashes.get(file) or pixels_hash(read_image(file)),
                file_sha256=hashlib.sha256(file.read_bytes()).hexdigest(),
            )
        return None

    return list(filter(None, in_threads(hashed, list(labels), "Recording the captures")))


def _last_names(file: Path) -> Sequence[str]:
    """Its folder's and its own: the rest of a path says nothing on another computer."""
    return file.absolute().parts[-2:]
