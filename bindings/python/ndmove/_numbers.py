"""Python's numbers as sources. The library takes 64 bits at most, and rounds once."""

import math
import operator
from typing import Any

_INTEGER_RANGES = {
    f"{letter}{bits}": (low, low + 2**bits - 1)
    for bits in (8, 16, 32, 64)
    for letter, low in (("i", -(2 ** (bits - 1))), ("u", 0))
}
# The largest integer that does not round to infinity, or for f8e4m3 to NaN.
_FLOAT_LIMITS = {
    "f8e4m3": 464,
    "f8e5m2": 61439,
    "f16": 65519,
    "bf16": 2**128 - 2**119 - 1,
    "f32": 2**128 - 2**103 - 1,
    "f64": 2**1024 - 2**970 - 1,
}
_FLOAT_LIMITS |= {"c64": _FLOAT_LIMITS["f32"], "c128": _FLOAT_LIMITS["f64"]}
_RANGES = _INTEGER_RANGES | {name: (-limit, limit) for name, limit in _FLOAT_LIMITS.items()}


def is_integer_dtype(dtype: str | None) -> bool:
    return dtype in _INTEGER_RANGES


def keeps_all_of_f64(dtype: str | None) -> bool:
    return dtype in ("f64", "c128", None)


def is_number(value: object) -> bool:
    """Arrays of one element have these methods too, but also a dtype or a length."""
    if hasattr(value, "dtype") or hasattr(value, "__len__") or hasattr(value, "__dlpack__"):
        return False
    return any(hasattr(value, name) for name in ("__index__", "__float__", "__complex__"))


def to_float(numerator: int, denominator: int, dtype: str | None) -> float:
    """On its way to a narrower float it is rounded to odd, so that it rounds there as if once."""
    nearest = numerator / denominator
    top, bottom = nearest.as_integer_ratio()
    excess = numerator * bottom - top * denominator
    if keeps_all_of_f64(dtype) or excess == 0 or nearest / math.ulp(nearest) % 2:
        return nearest
    return math.nextafter(nearest, math.inf if excess > 0 else -math.inf)


def _fit_integer(value: int, name: str, dtype: str | None, saturate: bool) -> int | float:
    if dtype == "bool":
        return int(value != 0)
    low, high = _RANGES[dtype] if dtype else (-(2**63), 2**64 - 1)
    if not low <= value <= high:
        if not saturate:
            shown = value if value.bit_length() <= 128 else f"an int of {value.bit_length()} bits"
            raise OverflowError(
                f"{name} has {shown}, which does not fit in {dtype or '64 bits'}: "
                "give saturate=True to clamp it"
            )
        value = min(max(value, low), high)
    return value if -(2**63) <= value < 2**64 else to_float(value, 1, dtype)


def fit(value: Any, name: str, dtype: str | None, saturate: bool) -> int | float | complex:
    """A number of at most 64 bits a part that gives `dtype` what `value` would."""
    if isinstance(value, bool):
        return value
    if hasattr(value, "__index__"):
        return _fit_integer(operator.index(value), name, dtype, saturate)
    if isinstance(value, complex) or not hasattr(value, "__float__"):
        return complex(value)
    nearest = float(value)
    if not hasattr(value, "as_integer_ratio") or not math.isfinite(nearest) or value == nearest:
        return nearest
    if is_integer_dtype(dtype):  # a Fraction or a Decimal is cast as a float is
        return _fit_integer(int(value), name, dtype, saturate=True)
    numerator, denominator = value.as_integer_ratio()
    return to_float(numerator, denominator, dtype)
