"""PyTorch tensors that are more, or less, than their bytes."""

import sys
from typing import Any

from ndmove import _held
from ndmove._frameworks import is_torch_wrapper
from ndmove._names import ONLY_AS_BYTES, SHORT_NAMES


def _has_memory(tensor: Any) -> bool:
    try:
        storage = tensor.untyped_storage()
        if tensor.numel() == 0:
            return True
        reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        end = (tensor.storage_offset() + reach + 1) * tensor.element_size()
        return bool(storage.data_ptr() and end <= storage.nbytes())
    except RuntimeError:
        return False


def unwrap(tensor: Any, name: str, is_written: bool) -> Any:
    """The ordinary strided tensor that this one stands for. Its sign bits are left alone."""
    torch = sys.modules["torch"]
    cls = type(tensor)
    if is_torch_wrapper(cls):
        # Writing an EdgeIndex would falsify what it has cached about itself.
        if is_written or not cls.__module__.startswith("torch_geometric."):
            raise TypeError(f"{name} is a {cls.__name__}, which only wraps its elements")
        tensor = tensor.as_tensor()
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError(f"{name} is a sparse, nested or quantized tensor: make it dense first")
    if not _has_memory(tensor):
        raise ValueError(
            f"{name} has no memory of its own: its storage was freed or shrunk, or it is a meta "
            "tensor, or one inside a torch.func transform"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise BufferError(
            f"{name} requires grad, and ndmove records none: use torch.no_grad() or detach()"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise BufferError(f"{name} has a tangent, which ndmove would drop: use detach()")
    return tensor


def plain(tensor: Any, name: str, is_written: bool) -> Any:
    """A tensor whose meaning is all in its bytes."""
    tensor = unwrap(tensor, name, is_written).detach()
    if tensor.is_neg() or tensor.is_conj():
        if is_written:
            raise ValueError(f"{name} is a negated or conjugated view, which cannot be written")
        if tensor.is_cpu:
            _held.await_writes()
        tensor = tensor.resolve_conj().resolve_neg()
    return tensor


def export(tensor: Any, name: str, is_written: bool) -> tuple[object, object, None]:
    tensor = plain(tensor, name, is_written)
    if str(tensor.dtype).removeprefix("torch.") not in SHORT_NAMES:
        raise TypeError(f"{name} has dtype {tensor.dtype}, which ndmove lacks: {ONLY_AS_BYTES}")
    return tensor, sys.modules["torch"].utils.dlpack.to_dlpack(tensor), None
