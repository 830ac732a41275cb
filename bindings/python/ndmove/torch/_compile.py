"""Keeps torch.compile from replacing ndmove's kernels by atomics of its own.

In deterministic mode, Inductor leaves scatters to ATen. So that mode is on while it lowers them.
This is never undone: a backward pass is compiled when it first runs, perhaps after disable(), but
is cached under its forward pass's key.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

_SCATTERS = ("scatter", "index_put")  # it turns the other writes into these, or leaves them alone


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


def _set_cache_keys_apart(details: Any) -> None:
    """The compiler's own cache_key_tag would hold for one thread only."""
    collect = details.__init__

    @functools.wraps(collect)
    def collect_and_mark(self: Any, *args: Any, **kwargs: Any) -> None:
        collect(self, *args, **kwargs)
        self.leaves_scatters_to_aten = True

    details.__init__ = collect_and_mark


@functools.cache
def leave_scatters_to_aten() -> None:
    from torch._inductor import codecache, lowering  # takes seconds

    for operation, lower in list(lowering.lowerings.items()):
        if any(word in str(operation) for word in _SCATTERS):
            lowering.lowerings[operation] = _in_deterministic_mode(lower)
    _set_cache_keys_apart(codecache.FxGraphHashDetails)
    torch.compiler.reset()
