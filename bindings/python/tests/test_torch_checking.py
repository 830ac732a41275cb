"""compare, digest and assert_same_bits on PyTorch's tensors."""

import pytest
from torch_support import draw, needs_cuda, on_each_device, torch

import ndmove
from ndmove.testing import assert_same_bits

STALL_CYCLES = 100_000_000


@on_each_device
@pytest.mark.parametrize(
    "view",
    [
        lambda z: z.real.T[::2],
        lambda z: z[:1].expand(4, -1),
        lambda z: z.conj(),
        lambda z: z.conj().imag,
        lambda z: z.real.bfloat16().T,
        lambda z: torch.nn.Parameter(z.real),
        lambda z: z.requires_grad_().conj() * 1,
    ],
)
def test_a_tensor_counts_as_a_clean_copy_of_it(device, view):
    tensor = view(torch.randn(37, 53, dtype=torch.complex64, generator=draw(0)).to(device))
    clean = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous().clone()
    assert ndmove.digest(tensor) == ndmove.digest(clean)
    assert_same_bits(tensor, clean)
    clean[2, 5] += 1
    for other in clean, clean.to(device):
        found = ndmove.compare(tensor, other)
        assert (found.count, found.first) == (1, (2, 5))
        assert (found.a_value, found.b_value) == (tensor[2, 5].item(), clean[2, 5].item())


@on_each_device
def test_a_conjugate_differs_from_the_memory_that_it_shares(device):
    z = torch.tensor([1 + 2j, 3 + 4j], device=device)
    assert ndmove.compare(z, z.conj()).count == 2


@on_each_device
def test_bits_of_a_tensor_that_requires_grad_are_read(device):
    weights = torch.ones(3, device=device, requires_grad=True)
    assert ndmove.digest(ndmove.Bits(weights, "i32")) == ndmove.digest(
        torch.full((3,), 0x3F800000, dtype=torch.int32)
    )


@on_each_device
def test_pairs_of_fp4_give_their_bytes(device):
    a, b = (torch.tensor([7, byte], dtype=torch.uint8, device=device) for byte in (0x21, 0x51))
    found = ndmove.compare(ndmove.Bits(a, "f4e2m1x2"), ndmove.Bits(b, "f4e2m1x2"))
    assert (found.first, found.a_value, found.b_value, found.max_ulps) == ((1,), 0x21, 0x51, 3)


@on_each_device
def test_what_is_no_array_of_a_known_dtype_is_refused(device):
    zeros = torch.zeros(4, dtype=torch.uint8, device=device)
    with pytest.raises(TypeError, match="which ndmove lacks"):
        ndmove.digest(zeros.view(torch.float8_e4m3fnuz))
    with pytest.raises(TypeError, match="sparse"):
        assert_same_bits(zeros.cpu().to_sparse(), zeros)
    with pytest.raises(ValueError, match="no memory"):
        ndmove.compare(zeros, zeros.to("meta"))


@needs_cuda
def test_they_come_after_the_work_on_the_current_stream():
    tensor, side = torch.zeros(1 << 16, device="cuda"), torch.cuda.Stream()
    ones, twos = torch.ones(1 << 16), torch.full((1 << 16,), 2.0)
    # A kernel's first launch may wait for every stream.
    ndmove.compare(tensor.fill_(0), ones)
    ndmove.digest(tensor)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(STALL_CYCLES)
        assert ndmove.compare(tensor.fill_(1), ones).count == 0
        torch.cuda._sleep(STALL_CYCLES)
        assert ndmove.digest(tensor.fill_(2)) == ndmove.digest(twos)
