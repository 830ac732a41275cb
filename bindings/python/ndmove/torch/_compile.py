"""Keeps torch.compile from replacing ndmove's kernels by atomics of its own.

In deterministic mode, Inductor leaves scatters to ATen. So that mode is on while it lowers them.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

_SCATTERS = ("scatter", "index_put")  # it turns the other writes into these, or leaves them alone
_CACHE_TAG = "+ndmove"

_replaced: dict[Any, Callable[..., Any]] = {}
_watching_since_release = False


def _in_deterministic_mode(lower: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(lower)
    def lower_to_aten(*args: Any, **kwargs: Any) -> Any:
        was_on = torch.are_deterministic_algorithms_enabled()
        warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
        # Other threads see the mode too, and must not be refused anything.
        torch._C._set_deterministic_algorithms(True, warn_only=warn_only or not was_on)
        try:
            return lower(*args, **kwargs)
        finally:
            torch._C._set_deterministic_algorithms(was_on, warn_only=warn_only)

    return lower_to_aten


def _note_compilation(_: object) -> None:
    global _watching_since_release
    _watching_since_release = False


def keep_kernels() -> None:
    from torch._inductor.lowering import lowerings  # takes seconds

    for operation, lower in list(lowerings.items()):
        if any(word in str(operation) for word in _SCATTERS):
            _replaced[operation] = lower
            lowerings[operation] = _in_deterministic_mode(lower)
    torch.compiler.config.cache_key_tag += _CACHE_TAG

    # Code that was compiled without this must go. A reset drops the callback too.
    callbacks = torch._dynamo.callback.callback_handler
    is_watched = _note_compilation in callbacks.start_callbacks
    if is_watched:
        callbacks.remove_start_callback(_note_compilation)
    if not (is_watched and _watching_since_release):
        torch.compiler.reset()


def release_kernels() -> None:
    """Code that was compiled meanwhile stays right, and calls PyTorch's kernels from now on."""
    global _watching_since_release
    from torch._inductor.lowering import lowerings

    lowerings.update(_replaced)
    _replaced.clear()
    torch.compiler.config.cache_key_tag = torch.compiler.config.cache_key_tag.replace(
        _CACHE_TAG, ""
    )
    torch._dynamo.callback.callback_handler.register_start_callback(_note_compilation)
    _watching_since_release = True
