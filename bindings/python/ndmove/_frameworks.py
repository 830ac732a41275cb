"""The array libraries that need more than DLPack says. None is imported unless the program has."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

_CLASSES = {"torch": "Tensor", "numpy": "ndarray", "cupy": "ndarray"}
_MAX_IMPL_WORDS = 26  # PyTorch asserts this size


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


def _find_keys_word(torch: Any, tensor: Any) -> int:
    """Which 64-bit word of a TensorImpl holds its dispatch keys, or -1."""
    keys = torch._C._dispatch_keys(tensor).raw_repr()
    words = (ctypes.c_uint64 * _MAX_IMPL_WORDS).from_address(tensor._cdata)
    return next((k for k, word in enumerate(words) if word == keys), -1)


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
        torch.Tensor.untyped_storage.__get__(tensor),
        torch._C.StorageBase.data_ptr.__get__(storage),
        torch._C.StorageBase.nbytes.__get__(storage),
    ]
    keys = torch._C.DispatchKey
    signs = torch._C.DispatchKeySet(keys.Negative).add(keys.Conjugate)
    return (
        torch.is_grad_enabled,
        note_writes,
        torch.autograd.forward_ad,
        torch.UntypedStorage,
        (torch.int8, torch.uint8),
        _find_keys_word(torch, tensor),
        signs.raw_repr(),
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
