"""The operands that the extension does not take itself, in two steps.

A producer must be told the stream of the call, and that depends on where all the operands are.
"""

from typing import Any

from ndmove import _numbers, _numpy, _torch
from ndmove._frameworks import current_stream, framework_of
from ndmove._numpy import as_numpy

__all__ = ["as_numpy", "convert", "locate"]

# As in binding.h.
HOST, ANY_GPU = -1, -2
DESTINATION, SOURCE, INDEX = range(3)

_DL_CUDA, _DL_MANAGED = 2, 13
_LEGACY_STREAM, _NO_ORDERING = 1, -1
# Their arrays must never change, and their exports do not say so.
_IMMUTABLE = ("jax", "jaxlib", "tensorflow", "pyarrow")


def locate(given: Any, name: str) -> tuple[int, int | None]:
    """The operand's device, and its framework's current stream there, if that is known."""
    framework = framework_of(type(given))
    if framework == "torch":
        device = _torch.unwrap(given, name, is_written=False).device
        if device.type == "cuda":
            return device.index, current_stream("torch", device.index)
    elif framework == "cupy":
        return given.device.id, current_stream("cupy", given.device.id)
    elif framework is None and hasattr(given, "__dlpack__"):
        kind, ordinal = given.__dlpack_device__()
        if kind in (_DL_CUDA, _DL_MANAGED):
            return (ordinal if kind == _DL_CUDA else ANY_GPU), None
    return HOST, None


def _ask_for_capsule(given: Any, stream: int | None) -> object:
    try:
        return given.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:  # a producer from before DLPack 1.0
        return given.__dlpack__(stream=stream)


def convert(
    given: Any, name: str, role: int, dtype: str | None, saturate: bool, stream: int | None
) -> int | float | complex | tuple[object, object, str | None]:
    """A number, or else an array, its DLPack capsule, and the dtype to read that as, if any.

    `dtype` is that of a source's destination. `stream` is None for an operand on the host.
    """
    if role == SOURCE and (type(given) is int or _numbers.is_number(given)):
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
    if framework is None and hasattr(given, "__dlpack__"):
        return given, _ask_for_capsule(given, _LEGACY_STREAM if stream == 0 else stream), None
    if is_written:
        return _numpy.export_destination(given, name)
    return _numpy.export_input(given, name, role == INDEX, dtype, saturate)
