"""Files that neither a reader nor a power cut can find half written."""

import os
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
