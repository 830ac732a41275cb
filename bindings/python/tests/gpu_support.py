"""What the GPU's tests share. They are skipped without one, unless NDM_REQUIRE_GPU is set."""

import os

import pytest

import ndmove

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
cupy = jax = torch = missing = None
try:
    ndmove.empty(1, "u8", device="cuda")
    import cupy
    import jax
    import torch
except (RuntimeError, ImportError) as reason:
    if os.environ.get("NDM_REQUIRE_GPU"):
        raise
    missing = str(reason)

needs_gpu = pytest.mark.skipif(missing is not None, reason=str(missing))

STALL_CYCLES = 200_000_000  # about 0.1 s
N = 1 << 16

__all__ = ["N", "cupy", "fetch", "in_managed_memory", "jax", "needs_gpu", "stall", "torch"]


def in_managed_memory(array):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        return cupy.asarray(array)


def fetch(tensor):
    if isinstance(tensor, ndmove.Tensor):
        tensor = torch.from_dlpack(tensor)
    if isinstance(tensor, torch.Tensor):
        return tensor.cpu().numpy()
    return cupy.asnumpy(tensor)


def stall(handle):
    stream = torch.cuda.ExternalStream(handle) if handle else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(STALL_CYCLES)
