"""The type of the arrays that models compute with."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Plane: TypeAlias = NDArray[Any]
"""Any array of measurements: OpenCV's annotations say no more than this."""
