"""Calls of the base module that behave as PyTorch's own kernels, and their errors."""

import atexit
from collections.abc import Callable

import torch

from ndmove import _ndmove


class BadIndexError(IndexError, RuntimeError):
    """An index outside its axis. PyTorch raises the one or the other, by operation."""


def sync() -> None:
    """Wait for the GPUs in use, and raise a bad index that any earlier operation has met."""
    try:
        _ndmove.sync()
    except IndexError as error:
        raise BadIndexError(f"in an earlier operation on the GPU, {error}") from None


def raise_pending() -> None:
    """For when a bad index has been met. An error would spoil a capture, so there it waits."""
    if not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
        sync()


def run(function: Callable[..., None], *operands: object, **options: object) -> None:
    """Call a function of the base module, unless an earlier one has met a bad index by now."""
    if _ndmove._has_bad_index():
        raise_pending()
    try:
        function(*operands, stream=_ndmove._AS_TORCH_KERNEL, **options)
    except IndexError as error:
        raise BadIndexError(*error.args) from None
    except MemoryError as error:
        raise torch.OutOfMemoryError(*error.args) from None


# A program's last operations have no later one to report for them.
atexit.register(sync)
