"""The named recipes of scaled casts."""

from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

from ndmove import _ndmove


class Recipe(NamedTuple):
    """The parameters of `quantize`, and the arrays that it writes. -1 is a whole axis."""

    block: tuple[int, ...]
    rule: str
    apply: str
    codes_dtype: str
    codes_shape: tuple[int, ...]
    scales_dtype: str
    scales_shape: tuple[int, ...]


def recipe(name: str, shape: SupportsIndex | Sequence[SupportsIndex]) -> Recipe:
    """What a name such as "fp8_128x128" or "nvfp4" means for values of some shape."""
    return Recipe(*_ndmove._recipe(name, shape))
