"""Files that only the station's own user may read."""

import os
import tempfile
from pathlib import Path


def write_secret(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that neither a reader nor a power cut finds half of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
