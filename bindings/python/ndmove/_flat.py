"""An index that stands for several axes."""

import operator
from typing import Any, SupportsIndex


class Flat:
    """For `move`: `index` holds row-major positions within the next `axes` axes of its array.

    `Flat(slots, 2)` names the (page, offset) of a paged cache, and `Flat(i, x.ndim)` any element.
    """

    __slots__ = ("_axes", "_index")

    def __init__(self, index: Any, axes: SupportsIndex) -> None:
        self._index, self._axes = index, operator.index(axes)
        if self._axes < 1:
            raise ValueError(f"axes is {axes}, but an index stands for at least one axis")

    @property
    def index(self) -> Any:
        return self._index

    @property
    def axes(self) -> int:
        return self._axes

    def __repr__(self) -> str:
        return f"Flat({self._index!r}, {self._axes})"
