"""The types of the arrays that models compute with. OpenCV's annotations say no more than that they are arrays."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Plane: TypeAlias = NDArray[Any]
"""Height × width, or with bands as well."""

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]

Mask: TypeAlias = NDArray[Any]
"""1 inside and 0 outside."""

Polygon: TypeAlias = NDArray[Any]
"""Points × (x, y), float32."""
