"""Lists and other sequences as inputs. Each number or array in them counts as it would alone."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from ndmove import _held, _numbers, _numpy, _torch
from ndmove._frameworks import framework_of
from ndmove._names import LONG_NAMES

_MAX_RANK = 64
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__", "__dlpack__")


def is_sequence(given: Any) -> bool:
    """Whether NumPy would take it apart item by item."""
    if type(given) in (list, tuple, range):
        return True
    if isinstance(given, str | dict) or any(hasattr(given, name) for name in _ARRAY_PROTOCOLS):
        return False
    try:
        memoryview(given)
    except TypeError:
        return hasattr(given, "__len__") and hasattr(given, "__getitem__")
    return False


def _leaves(given: Any, name: str) -> tuple[list[Any], dict[type, Any]]:
    """All that is not a sequence, and one sample of each of their types."""
    level = [given]
    for _ in range(_MAX_RANK + 1):
        samples = dict(zip(map(type, level), level, strict=True))
        nested = {cls for cls, sample in samples.items() if is_sequence(sample)}
        if not nested:
            return level, samples
        distinct = dict(zip(map(id, level), level, strict=True)).values()
        level = list(chain.from_iterable(x if type(x) in nested else (x,) for x in distinct))
    raise ValueError(f"{name} is nested more than {_MAX_RANK} deep")


def _leaf_array(np: Any, leaf: Any, name: str) -> Any:
    if framework_of(type(leaf)) == "torch":
        leaf = _torch.export(leaf, name, is_written=False)[0]
    return _numpy.input_array(np, leaf, f"an item of {name}")


def _replace_leaves(given: Any, replace: Callable[[Any], Any]) -> Any:
    return [_replace_leaves(x, replace) for x in given] if is_sequence(given) else replace(given)


def _from_integers(np: Any, given: Any, low: int, high: int, name: str) -> Any:
    """NumPy alone would take floats for some that fit in 64 bits."""
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(given, dtype)
    raise OverflowError(f"{name} has ints that no one dtype of 64 bits can hold")


def _from_mixture(np: Any, given: Any, name: str, dtype: str, saturate: bool) -> Any:
    """In long doubles, which hold every number of 64 bits."""
    kinds = set()

    def widen(leaf: Any) -> Any:
        if _numbers.is_number(leaf):
            array = np.asarray(_numbers.fit(leaf, name, dtype, saturate))
        else:
            array = _leaf_array(np, leaf, name)
            if _numbers.is_integer_dtype(dtype) and array.dtype.kind in "iu" and not saturate:
                array = array.astype(LONG_NAMES[dtype])  # which wraps, as a cast does
        kinds.add(array.dtype.kind)
        return array.astype(np.clongdouble, casting="safe")

    array = np.array(_replace_leaves(given, widen))
    return array if "c" in kinds else array.real


def to_array(given: Any, name: str, dtype: str | None, saturate: bool) -> Any:
    """An array that gives `dtype` what the items would. Without a dtype, NumPy chooses one."""
    np = _numpy.import_for("numpy", f"{name}, a {type(given).__name__},")
    leaves, samples = _leaves(given, name)
    if not leaves or samples.keys() <= {bool, float, complex}:
        return np.asarray(given)
    if not all(map(_numbers.is_number, samples.values())):
        _held.await_writes()
    if samples.keys() <= {bool, int}:
        ends = [min(leaves), max(leaves)]
        if dtype is None or (
            -(2**63) <= ends[0] <= ends[1] < 2**63
            and [_numbers.fit(end, name, dtype, saturate) for end in ends] == ends
        ):
            return _from_integers(np, given, ends[0], ends[1], name)
    elif samples.keys() == {np.ndarray} or all(issubclass(cls, np.generic) for cls in samples):
        if len({leaf.dtype for leaf in leaves}) == 1:
            return np.asarray(given)
    elif not any(map(_numbers.is_number, samples.values())):
        given = _replace_leaves(given, lambda leaf: _leaf_array(np, leaf, name))
        return to_array(given, name, dtype, saturate)
    if dtype is not None:
        return _from_mixture(np, given, name, dtype, saturate)

    def plain(leaf: Any) -> Any:
        is_number = _numbers.is_number(leaf)
        return _numbers.fit(leaf, name, None, False) if is_number else _leaf_array(np, leaf, name)

    return np.asarray(_replace_leaves(given, plain))
