"""Puts ndmove's kernels in the place of PyTorch's, and takes them away again."""

import functools
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common.wrappers import _maybe_resize_out

from ndmove import _ndmove
from ndmove.torch import _aten, _compile
from ndmove.torch._aten import DeclinedError, overlaps, require
from ndmove.torch._calls import BadIndexError, raise_pending

Kernel = Callable[..., Any]

# Each has a functional, an in-place and an out form: its name, its overload, and that of the last.
_WRITES: list[tuple[Kernel, str, str, str]] = [
    (_aten.index_add, "index_add", "", "out"),
    (_aten.index_reduce, "index_reduce", "", "out"),
    (_aten.index_copy, "index_copy", "", "out"),
    (_aten.scatter, "scatter", ".src", "src_out"),
    (_aten.scatter, "scatter", ".value", "value_out"),
    (_aten.scatter, "scatter", ".reduce", "reduce_out"),
    (_aten.scatter, "scatter", ".value_reduce", "value_reduce_out"),
    (_aten.scatter_add, "scatter_add", "", "out"),
    (_aten.scatter_reduce, "scatter_reduce", ".two", "two_out"),
]

_READS = ["index_select", "gather", "index.Tensor"]  # for speed alone, and only in common forms


@dataclass
class Report:
    """Numbers of calls: those that ndmove took by operation, the others by operation and reason."""

    taken: Counter[str] = field(default_factory=Counter)
    fell_back: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __str__(self) -> str:
        lines = [f"{calls:9} {name}" for name, calls in self.taken.most_common()]
        lines += [
            f"{calls:9} {name} fell back to PyTorch: {reason}"
            for (name, reason), calls in self.fell_back.most_common()
        ]
        return "\n".join(lines or ["no calls"])


class _State(NamedTuple):
    on: bool
    copies: bool


_state = _OFF = _State(False, False)
_counts = Report()
_switching = threading.Lock()
_library: torch.library.Library | None = None


def report(*, reset: bool = False) -> Report:
    """What has become of the calls under `enable()`, since the start or the last reset."""
    so_far = Report(_counts.taken.copy(), _counts.fell_back.copy())
    if reset:
        _counts.taken.clear()
        _counts.fell_back.clear()
    return so_far


def _forms_of(write: Kernel) -> tuple[Kernel, Kernel, Kernel]:
    def in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        write(self, *args, **kwargs)
        return self

    def functional(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return in_place(self.clone(memory_format=torch.contiguous_format), *args, **kwargs)

    def into_out(self: Tensor, *args: Any, out: Tensor, **kwargs: Any) -> Tensor:
        require(out.dtype == self.dtype and out.device == self.device)
        require(not any(isinstance(arg, Tensor) and overlaps(out, arg) for arg in args))
        result = functional(self, *args, **kwargs)
        _maybe_resize_out(out, result.shape)
        return out.copy_(result)

    return functional, in_place, into_out


def _writing_kernels() -> Iterator[tuple[str, Kernel]]:
    for write, name, overload, out in _WRITES:
        names = (name + overload, f"{name}_{overload}", f"{name}.{out}")
        yield from zip(names, _forms_of(write), strict=True)
    yield "_index_put_impl_", _forms_of(_aten.index_put)[1]  # every form of index_put ends here
    yield "embedding_dense_backward", _aten.embedding_dense_backward


def _with_fallback(name: str, kernel: Kernel, original: Kernel) -> Kernel:
    def dispatched(*args: Any, **kwargs: Any) -> Any:
        try:
            result = kernel(*args, **kwargs)
        # The base module refuses with the last three, and has then written nothing.
        except (DeclinedError, TypeError, ValueError, NotImplementedError) as error:
            reason = str(error)
        else:
            _counts.taken[name] += 1
            return result
        result = original(*args, **kwargs)
        if reason:
            _counts.fell_back[name, reason] += 1
        return result

    # Dynamo would trace it, if it is called after a graph break.
    untraced: Kernel = torch.compiler.disable(dispatched)
    return untraced


def _original(name: str, key: str) -> Kernel:
    keys = torch._C.DispatchKeySet(getattr(torch.DispatchKey, key))
    return functools.partial(torch.library.get_kernel(f"aten::{name}", key).call_boxed, keys)


def _with_common_forms(name: str, general: Kernel) -> Kernel:
    """Puts the extension's own kernel in front, if it has one."""
    exchange = Tensor.__dlpack_c_exchange_api__
    kernel: Kernel = _ndmove._torch_kernel(
        name, general, _counts.taken, exchange, raise_pending, BadIndexError, torch.empty_like
    )
    return kernel


def _register(copies: bool) -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    for key in ["CPU", "CUDA"] if torch.version.cuda else ["CPU"]:
        kernels = {name: _original(name, key) for name in _READS}
        # Any C++ code may clone on the CPU, also on a thread that must not wait for Python.
        if copies and key == "CUDA":
            kernels["clone"] = _original("clone", key)
        for name, kernel in _writing_kernels():
            kernels[name] = _with_fallback(name, kernel, _original(name, key))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name, kernel in kernels.items():
                library.impl(name, _with_common_forms(name, kernel), key)
    return library


def _switch(state: _State) -> _State:
    """Returns what the state was."""
    global _library, _state
    with _switching:
        before = _state
        if state != before:
            if _library:
                _library._destroy()
            _library, _state = None, _OFF
            if state.on:
                _compile.leave_scatters_to_aten()
                _library, _state = _register(state.copies), state
    return before


class _Switched(AbstractContextManager[None]):
    def __init__(self, state: _State) -> None:
        self._before = _switch(state)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(self._before)


def enable(*, copies: bool = False) -> AbstractContextManager[None]:
    """Run PyTorch's scatters and gathers in ndmove, on all threads; in a `with`, until its end.

    With `copies`, also clone() and contiguous() on CUDA, which pays where they are large.
    """
    return _Switched(_State(True, copies))


def disable() -> AbstractContextManager[None]:
    """Give the operations back to PyTorch; in a `with`, until its end."""
    return _Switched(_OFF)


def is_enabled() -> bool:
    return _state.on
