"""What the tests of ndmove.torch share."""

import os

import pytest

torch = pytest.importorskip("torch")

has_gpu = torch.cuda.is_available() or bool(os.environ.get("NDM_REQUIRE_GPU"))
needs_cuda = pytest.mark.skipif(not has_gpu, reason="there is no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


def same_bits(one, other):
    one, other = (each.detach().cpu().contiguous().flatten() for each in (one, other))
    return one.dtype == other.dtype and torch.equal(one.view(torch.uint8), other.view(torch.uint8))


def draw(seed):
    return torch.Generator().manual_seed(seed)
