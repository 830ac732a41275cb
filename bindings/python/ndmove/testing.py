"""An assertion for tests of your own code, under any test runner."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ndmove._checking import find_difference

if TYPE_CHECKING:
    from ndmove._ndmove import _Source

__all__ = ["assert_same_bits"]

__unittest = True  # unittest leaves this module out of tracebacks


def assert_same_bits(actual: _Source, expected: _Source, *, stream: object = None) -> None:
    """Raise AssertionError unless the arrays have the same dtype, shape and bits."""
    __tracebackhide__ = True  # and so does pytest
    outcome = find_difference(actual, expected, ("actual", "expected"), stream)
    if isinstance(outcome, Exception):
        raise AssertionError(str(outcome))
    if outcome.count:
        raise AssertionError(f"actual and expected do not have the same bits: {outcome}")
