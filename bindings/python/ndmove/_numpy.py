"""Whatever NumPy can make an array of."""

import importlib
from contextlib import suppress
from typing import Any

from ndmove import _held, _numbers
from ndmove._names import EXTENSION_DTYPES, LONG_NAMES, ONLY_AS_BYTES, SHORT_NAMES


def import_for(module: str, why: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise TypeError(f"{why} needs {module}, which is not installed") from None


def refuse_hidden_meaning(np: Any, given: Any, name: str, is_written: bool) -> None:
    cls = type(given)
    if isinstance(given, np.ma.MaskedArray):
        if np.ma.is_masked(given):
            advice = "give its .data" if is_written else "give its .filled(value) or .data"
            raise TypeError(f"{name} has masked elements: {advice}")
    elif (
        hasattr(cls, "unit")
        or hasattr(cls, "units")
        or (issubclass(cls, np.ndarray) and cls.__array_ufunc__ is not np.ndarray.__array_ufunc__)
    ):
        raise TypeError(
            f"{name} is a {cls.__name__}, which may mean more than its numbers, such as a unit: "
            "give numpy.asarray of it"
        )


def _as_array(np: Any, given: Any) -> Any:
    """NumPy would take bytes for one string."""
    return np.asarray(memoryview(given) if isinstance(given, bytes) else given)


def _narrow_long_doubles(np: Any, array: Any, dtype: str | None) -> Any:
    """To a dtype of ndmove's that gives `dtype` the same result."""
    if dtype == "bool":
        return array != 0
    if dtype is not None and _numbers.is_integer_dtype(dtype):
        limits = np.iinfo(LONG_NAMES[dtype])
        ends = np.array([limits.min, limits.max], limits.dtype).astype(np.longdouble)
        return np.clip(np.nan_to_num(array.real), *ends).astype(limits.dtype)
    with np.errstate(over="ignore"):
        nearest = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, order="C")
    if not _numbers.keeps_all_of_f64(dtype):  # rounds to odd, so that a second rounding is right
        parts = nearest.reshape(-1).view(np.float64)
        exact = np.ascontiguousarray(array).reshape(-1).view(np.longdouble)
        moves = ((parts < exact) | (parts > exact)) & (parts.view(np.uint64) & 1 == 0)
        parts[moves] = np.nextafter(parts, np.where(exact > parts, np.inf, -np.inf))[moves]
    return nearest


def _is_usable(array: Any) -> bool:
    steps = (step for n, step in zip(array.shape, array.strides, strict=True) if n > 1)
    return (
        array.dtype.name in SHORT_NAMES
        and array.dtype.isnative
        and not any(step % array.itemsize for step in steps)
    )


def _make_usable(np: Any, array: Any, name: str, dtype: str | None) -> Any:
    """A copy with the same values."""
    _held.await_writes()
    if array.dtype.name in SHORT_NAMES:
        return array.astype(array.dtype.newbyteorder("="), order="C")
    if array.dtype.type in (np.longdouble, np.clongdouble):
        return np.asarray(_narrow_long_doubles(np, array.astype(array.dtype.type), dtype))
    for wider in (np.int8, np.float32):  # ml_dtypes has more, such as int4
        if array.dtype.type.__module__ == "ml_dtypes" and np.can_cast(array.dtype, wider):
            return array.astype(wider)
    advice = "" if array.dtype.hasobject else f": {ONLY_AS_BYTES}"
    raise TypeError(
        f"{name} has NumPy's dtype {array.dtype}, which holds no numbers for ndmove{advice}"
    )


def _export(array: Any, is_written: bool) -> tuple[object, object, str | None]:
    dtype = SHORT_NAMES[array.dtype.name]
    bits = array.view(EXTENSION_DTYPES[dtype]) if dtype in EXTENSION_DTYPES else array
    with suppress(TypeError):
        return array, bits.__dlpack__(max_version=(1, 1)), dtype
    if not (bits.flags.writeable or is_written):  # NumPy before 2.1 cannot say "read-only"
        _held.await_writes()
        array = bits = bits.copy()
    return array, bits.__dlpack__(), dtype


def export_destination(given: Any, name: str) -> tuple[object, object, str | None]:
    np = import_for("numpy", f"{name}, a {type(given).__name__},")
    refuse_hidden_meaning(np, given, name, is_written=True)
    array, again = _as_array(np, given), _as_array(np, given)
    if array.size and not np.may_share_memory(array, again):
        raise TypeError(
            f"{name} is of type {type(given).__name__}, which has no array memory to write"
        )
    if not _is_usable(array):
        raise TypeError(
            f"{name} has dtype {array.dtype} and strides {array.strides}: a destination needs one "
            "of ndmove's dtypes, in the machine's byte order, with strides of whole elements"
        )
    return _export(array, is_written=True)


def input_array(np: Any, given: Any, name: str) -> Any:
    refuse_hidden_meaning(np, given, name, is_written=False)
    if not isinstance(given, np.ndarray | np.generic):  # it may hand NumPy a copy
        _held.await_writes()
    array = _as_array(np, given)
    if array.dtype.kind in "OSU" and not isinstance(given, np.ndarray):
        raise TypeError(f"{name} is of {type(given)}, of which NumPy makes no array of numbers")
    return array


def export_input(
    given: Any, name: str, dtype: str | None, may_cast: bool
) -> tuple[object, object, str | None]:
    np = import_for("numpy", f"{name}, a {type(given).__name__},")
    array = input_array(np, given, name)
    if not may_cast and array.dtype.name not in SHORT_NAMES:
        raise TypeError(
            f"{name} has dtype {array.dtype}, which ndmove lacks: "
            "to check its bits, view them as integers"
        )
    if not _is_usable(array):
        array = _make_usable(np, array, name, dtype)
    return _export(array, is_written=False)


class _Memory:
    """Shows NumPy a tensor's bytes, and keeps the tensor alive as the array's base."""

    def __init__(self, tensor: Any, address: int, typestr: str) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": tensor.shape,
            "typestr": typestr,
            "data": (address, False),
        }


def as_numpy(tensor: Any, address: int, dtype: object, copy: bool | None) -> object:
    """Tensor.__array__, for a tensor on the host."""
    np = import_for("numpy", "an array")
    if tensor.dtype == "f4e2m1x2":
        raise TypeError(
            "NumPy has no dtype for pairs of fp4 values: for their bytes, take "
            "ndmove.to_host(ndmove.Bits(tensor, 'u8'))"
        )
    if tensor.dtype in EXTENSION_DTYPES:
        import_for("ml_dtypes", f"a NumPy array of {tensor.dtype}")
    own = np.dtype(LONG_NAMES[tensor.dtype])
    if address:
        array = np.asarray(_Memory(tensor, address, f"|V{own.itemsize}")).view(own)
    else:
        array = np.empty(tensor.shape, own)
    return np.asarray(array, dtype) if copy is None else np.array(array, dtype, copy=copy)
