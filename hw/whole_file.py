"""Files that neither a reader nor a power cut can find half written."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, content: bytes, private: bool = False, mode: int | None = None) -> None:
    """Replace `path` in one step. Only its owner can read a `private` file. A `mode` overrules the umask."""
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.unfinished")
    unfinished.unlink(missing_ok=True)
    unfinished.touch(0o600 if private else 0o666)
    if mode:
        unfinished.chmod(mode)
    with unfinished.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    _flush_folder(path.parent)


def _flush_folder(folder: Path) -> None:
    """Or a power cut could bring back the old file, after the records have said that the new one is in place."""
    if sys.platform != "win32":
        with suppress(OSError):  # some network file systems cannot
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
