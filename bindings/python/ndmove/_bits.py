"""An array that stands for another dtype."""

from typing import Any

from ndmove._names import SHORT_NAMES, dtype_name


class Bits:
    """An operand whose elements hold the bits of `dtype`, which must be of their size.

    `Bits(codes, "f4e2m1x2")` reads or writes an array of uint8 as pairs of fp4 values.
    """

    __slots__ = ("_array", "_dtype")

    def __init__(self, array: Any, dtype: object) -> None:
        own: Any = getattr(array, "dtype", None)
        # Such an array would be converted on its way in, and the bits be those of the result.
        if hasattr(own, "isnative") and not (own.isnative and own.name in SHORT_NAMES):
            raise TypeError(f"array has dtype {own}, which ndmove lacks: view it as integers")
        self._array = array.array if isinstance(array, Bits) else array
        self._dtype = dtype_name(dtype)

    @property
    def array(self) -> Any:
        return self._array

    @property
    def dtype(self) -> str:
        return self._dtype

    def __repr__(self) -> str:
        return f"Bits({self._array!r}, {self._dtype!r})"
