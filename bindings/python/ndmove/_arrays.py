"""The operands that the extension does not take itself, in two steps.

A producer must be told the stream of the call, and that depends on where all the operands are.
"""

from typing import Any

from ndmove import _lists, _numbers, _numpy, _torch
from ndmove._bits import Bits
from ndmove._flat import Flat
from ndmove._frameworks import current_stream, framework_of
from ndmove._names import SHORT_NAMES, STORAGE_DTYPES
from ndmove._numpy import as_numpy

__all__ = ["Bits", "Flat", "as_numpy", "convert", "locate", "peek"]

# As in binding.h.
HOST, ANY_GPU = -1, -2
DESTINATION, SOURCE, INDEX, INSPECTED = range(4)

_DL_CUDA, _DL_MANAGED = 2, 13
_LEGACY_STREAM, _NO_ORDERING = 1, -1
# Their arrays must never change, and their exports do not say so.
_IMMUTABLE = ("jax", "jaxlib", "tensorflow", "pyarrow")


def _dlpack_device(given: Any) -> tuple[int, int] | None:
    """None for an object that NumPy must convert, such as a sharded JAX array or one of int4."""
    if not hasattr(given, "__dlpack__"):
        return None
    can_convert = hasattr(given, "__array__")
    dtype = getattr(getattr(given, "dtype", None), "type", None)
    is_extension = isinstance(dtype, type) and dtype.__module__ == "ml_dtypes"
    if can_convert and is_extension and given.dtype.name not in SHORT_NAMES:
        return None
    try:
        kind, ordinal = given.__dlpack_device__()
    except Exception:
        if can_convert:
            return None
        raise
    return kind, ordinal


def locate(given: Any, name: str) -> tuple[int, int | None]:
    """The operand's device, and its framework's current stream there, if that is known."""
    framework = framework_of(type(given))
    if framework == "torch":
        device = _torch.unwrap(given, name, is_written=False).device
        if device.type == "cuda":
            return device.index, current_stream("torch", device.index)
    elif framework == "cupy":
        return given.device.id, current_stream("cupy", given.device.id)
    elif framework is None and (place := _dlpack_device(given)):
        kind, ordinal = place
        if kind in (_DL_CUDA, _DL_MANAGED):
            return (ordinal if kind == _DL_CUDA else ANY_GPU), None
    return HOST, None


def _ask_for_capsule(given: Any, stream: int | None) -> object:
    try:
        return given.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:  # a producer from before DLPack 1.0
        return given.__dlpack__(stream=stream)


def peek(given: Any) -> object:
    """A capsule that is only good for its description. None if NumPy must convert the object."""
    if not (place := _dlpack_device(given)):
        return None
    return _ask_for_capsule(given, _NO_ORDERING if place[0] in (_DL_CUDA, _DL_MANAGED) else None)


def convert(
    given: Any, name: str, role: int, dtype: str | None, saturate: bool, stream: int | None
) -> int | float | complex | tuple[object, object, str | None]:
    """A number, or else an array, its DLPack capsule, and the dtype to read that as, if any.

    `dtype` is that of a source's destination. `stream` is None for an operand on the host.
    """
    if dtype in STORAGE_DTYPES:  # no number is cast to one, as the library will say
        dtype = None
    if role in (SOURCE, INSPECTED) and (type(given) is int or _numbers.is_number(given)):
        return _numbers.fit(given, name, dtype, saturate)
    is_written, framework = role == DESTINATION, framework_of(type(given))
    if framework == "torch":
        return _torch.export(given, name, is_written)
    if framework == "cupy":  # the call is ordered after CuPy's stream already
        return given, _ask_for_capsule(given, _NO_ORDERING), None
    if is_written and (library := type(given).__module__.partition(".")[0]) in _IMMUTABLE:
        raise ValueError(
            f"{name} is an array of {library}, which must not change: "
            "write into a result of ndmove.empty or ndmove.to_device"
        )
    if framework is None and _dlpack_device(given):
        try:
            return given, _ask_for_capsule(given, _LEGACY_STREAM if stream == 0 else stream), None
        except Exception:
            if is_written or stream is not None or not hasattr(given, "__array__"):
                raise
    if is_written:
        return _numpy.export_destination(given, name)
    if _numbers.is_number(given):
        given = _numbers.fit(given, name, None, saturate=False)
    elif _lists.is_sequence(given):
        given = _lists.to_array(given, name, dtype, saturate)
        if role == INDEX and given.size == 0:  # which NumPy takes for floats
            given = given.astype("int64")
    return _numpy.export_input(given, name, dtype, may_cast=role != INSPECTED)
