"""The recipe file: a zip of a JSON manifest, graphs, plain arrays and reference frames."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveFloat, PositiveInt, ValidationError

from models.arrays import read_array
from models.certificate import Claim
from models.history import SEEN_CAPTURES, SeenCapture, SeenCaptures, Step
from models.refusal import Refusal

FORMAT = 2
MANIFEST = "manifest.json"
MAX_BYTES = 256 * 2**20  # packed, and again unpacked
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_MEMBERS = 20_000
_ENTRY_SIGNATURE = b"PK\1\2"
_FORMAT_1_FIELDS = {
    *("format", "kind", "shape", "depth", "needs_order", "item_names"),
    *("good_score", "unverified_share", "settings", "references", "sha256"),
}


class _Versioned(BaseModel):
    format: int = FORMAT


class Reference(BaseModel):
    """A capture in the recipe, with the score that the desktop gave it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    member: str
    order: dict[str, float] | None
    score: float


class Manifest(_Versioned):
    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Annotated[str, Field(pattern=r"^[a-z]+$")]
    """The folder in `models` whose inspector runs this recipe."""

    shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    depth: Literal["uint8", "uint16"]
    needs_order: bool = False
    """Each part is made to order: its barcode names the order, and it is checked against that."""

    item_names: dict[str, str] = {}

    good_score: float | None = None
    """The median score of good parts that teaching held out: what drift is measured from."""

    unverified_share: float = 0
    """The share of good teaching captures that showed no print."""

    print_shares: dict[str, float] = {}
    """For each print of the product, by name, the share of good teaching captures that showed it."""

    mm_per_px: PositiveFloat | None = None
    migrated_from: str | None = None
    """The version of the older recipe that this one was made from."""

    history: tuple[Step, ...] = ()
    certificate: tuple[Claim, ...] = ()

    settings: dict[str, JsonValue] = {}
    references: tuple[Reference, ...] = ()
    sha256: dict[str, str] = {}

    @property
    def needs_review(self) -> bool:
        """A part that was made to order cannot just be thrown away, so a person decides on each reject."""
        return self.needs_order

    @property
    def taught_by(self) -> tuple[str, ...]:
        """Everyone who taught or tuned it. None of them may approve it."""
        return tuple(dict.fromkeys(step.user for step in self.history))


@dataclass(frozen=True)
class Recipe:
    manifest: Manifest
    members: Mapping[str, bytes]

    @cached_property
    def _hashed(self) -> Manifest:
        hashes = {name: hashlib.sha256(self.members[name]).hexdigest() for name in sorted(self.members)}
        return self.manifest.model_copy(update={"sha256": hashes})

    @cached_property
    def _manifest_json(self) -> bytes:
        fields = _FORMAT_1_FIELDS if self.manifest.format == 1 else None  # later fields would change its version
        return self._hashed.model_dump_json(indent=1, include=fields).encode()

    @property
    def version(self) -> str:
        """Names the content: any change, a threshold included, gives another version."""
        return hashlib.sha256(self._manifest_json).hexdigest()[:12]

    @property
    def model_hash(self) -> str:
        """Names all that decides a verdict. The same captures give the same one, whoever teaches them and when."""
        evidence: dict[str, Any] = {"history": True, "certificate": True, "sha256": {SEEN_CAPTURES}}
        return hashlib.sha256(self._hashed.model_dump_json(exclude=evidence).encode()).hexdigest()[:12]

    @property
    def seen_captures(self) -> list[SeenCapture]:
        try:
            return SeenCaptures.validate_json(self.members.get(SEEN_CAPTURES, b"[]"))
        except ValidationError as error:
            raise Refusal("The recipe's list of teaching captures is damaged. Teach it again.") from error

    def array(self, member: str) -> NDArray[Any]:
        return read_array(io.BytesIO(self.members[member]))

    def to_bytes(self) -> bytes:
        """The same recipe always gives the same bytes. One that could not be read back is refused."""
        _require_within(len(self._manifest_json), MAX_MANIFEST_BYTES)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in [(MANIFEST, self._manifest_json), *sorted(self.members.items())]:
                archive.writestr(zipfile.ZipInfo(name), content)  # stored: inflating would treble the time to load
        _require_within(packed.tell(), MAX_BYTES)
        return packed.getvalue()


def array_bytes(array: NDArray[Any]) -> bytes:
    """An array as a member that `Recipe.array` reads."""
    stored = io.BytesIO()
    np.save(stored, np.ascontiguousarray(array), allow_pickle=False)
    return stored.getvalue()


def read_recipe(path: Path) -> Recipe:
    try:
        with path.open("rb") as file:
            _require_within(size := path.stat().st_size, MAX_BYTES)
            return parse_recipe(file.read(size))
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}. Give a recipe file that `pillsight teach` wrote.") from error
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from refusal


def parse_recipe(content: bytes) -> Recipe:
    _require_within(len(content), MAX_BYTES)
    if content.count(_ENTRY_SIGNATURE) > MAX_MEMBERS:  # counted first, as zipfile makes an object of each
        raise Refusal(f"The recipe is over the limit of {MAX_MEMBERS:,} members. Teach it from fewer items.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _require_within(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES)
            _require_within(archive.getinfo(MANIFEST).file_size, MAX_MANIFEST_BYTES)
            manifest = _parse_manifest(_unpack(archive, MANIFEST))
            members = {name: _unpack(archive, name) for name in manifest.sha256}
    except Refusal:
        raise
    except Exception as error:  # zipfile raises all kinds of error on damaged input
        raise Refusal(
            "This is not a whole recipe: it is cut off, damaged or another kind of file. Copy it again."
        ) from error
    for name, member in members.items():
        if hashlib.sha256(member).hexdigest() != manifest.sha256[name]:
            raise Refusal(f"The recipe is damaged: {name} does not match its hash. Copy it again.")
    return Recipe(manifest, members)


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(name)  # zipfile unpacks the other methods without a bound
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _parse_manifest(content: bytes) -> Manifest:
    try:
        version = _Versioned.model_validate_json(content).format
        if version > FORMAT:
            raise Refusal(
                f"The recipe has format {version}, and this Pillsight reads up to {FORMAT}. Upgrade Pillsight."
            )
        return Manifest.model_validate_json(content)
    except ValidationError as error:
        raise Refusal(f"The recipe's manifest is damaged ({error.errors()[0]['msg']}). Teach it again.") from error


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(
            f"The recipe is over the limit of {limit // 2**20} MiB. Teach it from fewer items or smaller captures."
        )
