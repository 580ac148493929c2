"""The arrays that models compute with. OpenCV's annotations say no more than that they are arrays."""

import threading
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

Plane: TypeAlias = NDArray[Any]
"""Height × width, or with bands as well."""

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]

Mask: TypeAlias = NDArray[Any]
"""1 inside and 0 outside."""

Polygon: TypeAlias = NDArray[Any]
"""Points × (x, y), float32."""


_HEADER_PARSER = threading.Lock()  # numpy parses a header with ast, which in Python 3.11 fails in two threads at once


def read_array(file: BinaryIO) -> NDArray[Any]:
    with _HEADER_PARSER:
        array: NDArray[Any] = np.load(file, allow_pickle=False)
    return array
