"""Input past a limit is refused by a process that has too little memory to take it in."""

import struct
import subprocess
import sys
import zipfile

import pytest

from tests.hw.test_images import claiming_to_be_huge

CAPPED = """
import pathlib, resource, sys
import psutil, simplejpeg, tifffile, PIL.PngImagePlugin
from edge.orders.parsing import read_orders
from hw.images import read_image
from models.recipe import read_recipe

cap = psutil.Process().memory_info().vms + 160 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        {".csv": read_orders, ".recipe": read_recipe}.get(path.suffix, read_image)(path)
    except Exception as error:
        print(path.name, type(error).__name__, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path):
    for suffix in ("csv", "recipe", "png"):
        with (tmp_path / f"sparse.{suffix}").open("wb") as file:
            file.truncate(2**31)
    for name in ("grey PNG", "JPEG", "BMP", "grey TIFF"):
        (tmp_path / f"{name}.image").write_bytes(claiming_to_be_huge(name))
    (tmp_path / "lines.csv").write_bytes(b"pouch,item,quantity" + b"\n" * 2_000_001)
    (tmp_path / "cells.csv").write_bytes(b"pouch,item,quantity\n" + b"," * 20_000_001)
    bomb = zipfile.ZipFile(tmp_path / "bomb.recipe", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with bomb, bomb.open("manifest.json", "w") as member:
        member.writelines(bytes(2**20) for _ in range(257))
    entries = (b"PK\1\2" + bytes(42)) * 800_000
    ending = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 65535, 65535, len(entries), 0, 0)
    (tmp_path / "members.recipe").write_bytes(entries + ending)

    answers = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=True)

    assert [line for line in answers.stdout.splitlines() if "over the limit" not in line] == []
    assert len(answers.stdout.splitlines()) == 11
    for path in tmp_path.iterdir():
        path.unlink()
