"""The array libraries that need more than DLPack says. None is imported unless the program has."""

import sys
from collections.abc import Callable
from typing import Any

_CLASSES = {"torch": "Tensor", "numpy": "ndarray", "cupy": "ndarray"}


def framework_of(cls: type) -> str | None:
    """The library whose array class this is, or derives from: "torch", "numpy" or "cupy"."""
    for module, name in _CLASSES.items():
        if issubclass(cls, getattr(sys.modules.get(module), name, ())):
            return module
    return None


def is_torch_wrapper(cls: Any) -> bool:
    """Whether a subclass of torch.Tensor decides for itself what its elements are."""
    return cls.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def classify(cls: type) -> tuple[bool, bool, object]:
    """Whether a type is PyTorch's, whether it is numpy.ndarray itself, and its exchange API."""
    framework = framework_of(cls)
    if framework == "numpy":
        return False, cls is sys.modules["numpy"].ndarray, None
    if framework == "torch" and is_torch_wrapper(cls):
        return True, False, None
    return framework == "torch", False, getattr(cls, "__dlpack_c_exchange_api__", None)


def torch_hooks() -> tuple[object, ...]:
    """What torch.c uses of PyTorch, in its order."""
    torch = sys.modules["torch"]

    def one_by_one(tensors: list[object]) -> None:
        for tensor in tensors:
            torch.autograd.graph.increment_version(tensor)

    note_writes: Callable[[list[object]], None] = (
        torch._C._increment_version if torch.__version__ >= "2.6" else one_by_one
    )
    tensor, storage = torch.empty(0, device="meta"), torch.UntypedStorage(device="cpu")
    methods = [
        getattr(torch.Tensor, name).__get__(tensor)
        for name in ("is_neg", "is_conj", "untyped_storage")
    ]
    methods += [
        getattr(torch._C.StorageBase, name).__get__(storage) for name in ("data_ptr", "nbytes")
    ]
    return (
        torch.is_grad_enabled,
        note_writes,
        torch.get_num_threads,
        torch.autograd.forward_ad,
        torch.UntypedStorage,
        methods,
    )


def current_stream(framework: str, device: int) -> int:
    module = sys.modules[framework]
    if framework == "torch":
        return int(module._C._cuda_getCurrentRawStream(device))
    return int(module.cuda.get_current_stream(device).ptr)


def current_streams(device: int) -> list[int]:
    """Those of the frameworks in use, with the legacy default stream last."""
    torch_cuda, streams = sys.modules.get("torch.cuda"), []
    if hasattr(torch_cuda, "is_initialized") and sys.modules["torch.cuda"].is_initialized():
        streams.append(current_stream("torch", device))
    if hasattr(sys.modules.get("cupy"), "cuda"):
        streams.append(current_stream("cupy", device))
    return sorted(streams, key=lambda stream: stream <= 1)
