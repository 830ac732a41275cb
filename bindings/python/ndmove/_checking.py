"""The bitwise comparison and the digest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ndmove import _ndmove
from ndmove._bits import Bits
from ndmove._frameworks import framework_of

if TYPE_CHECKING:
    from ndmove._ndmove import _Source


@dataclass(frozen=True)
class Difference:
    """How two arrays differ. It is true if they do; otherwise `first` and the rest are None."""

    count: int
    max_ulps: int
    text: str
    first: tuple[int, ...] | None = None
    a_value: int | float | complex | None = None
    b_value: int | float | complex | None = None
    a_bits: int | None = None
    b_bits: int | None = None

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return self.text


def _detached(given: Any) -> Any:
    """A count or a hash has no gradient to lose."""
    if isinstance(given, Bits):
        return Bits(_detached(given.array), given.dtype)
    return given.detach() if framework_of(type(given)) == "torch" else given


def find_difference(
    a: _Source, b: _Source, names: tuple[str, str], stream: object
) -> Difference | TypeError | ValueError:
    """Returns the error for unlike dtypes or shapes, and raises that of a refused operand."""
    dtypes, shapes, findings = _ndmove._compare(_detached(a), _detached(b), stream, *names)
    if dtypes[0] != dtypes[1]:
        return TypeError(f"{names[0]} has dtype {dtypes[0]}, but {names[1]} has {dtypes[1]}")
    if shapes[0] != shapes[1]:
        return ValueError(f"{names[0]} has shape {shapes[0]}, but {names[1]} has {shapes[1]}")
    count, max_ulps, text, first, a_value, b_value, *both_bytes = findings
    if count == 0:
        return Difference(count, max_ulps, text)
    a_bits, b_bits = (int.from_bytes(each, "little") for each in both_bytes)
    return Difference(count, max_ulps, text, first, a_value, b_value, a_bits, b_bits)


def compare(a: _Source, b: _Source, *, stream: object = None) -> Difference:
    """Compare two arrays of one dtype and shape, bit for bit."""
    outcome = find_difference(a, b, ("a", "b"), stream)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def digest(array: _Source, *, stream: object = None) -> int:
    """A 64-bit hash of the dtype, the shape and the elements, wherever and however they lie."""
    return _ndmove._digest(_detached(array), stream)
