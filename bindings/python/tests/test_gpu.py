"""PyTorch, CuPy and JAX as clients."""

import itertools

import numpy as np
import pytest
from gpu_support import N, cupy, fetch, in_managed_memory, jax, needs_gpu, stall, torch

import ndmove

pytestmark = needs_gpu

PLACES = {
    "numpy": np.array,
    "torch": lambda array: torch.from_numpy(array).cuda(),
    "pinned": lambda array: torch.from_numpy(array).pin_memory(),
    "cupy": lambda array: cupy.asarray(array),
    "managed": lambda array: in_managed_memory(array),
    "managed numpy": lambda array: numpy_view(in_managed_memory(array)),
    "jax": lambda array: jax.numpy.asarray(array),
    "ndmove": lambda array: ndmove.to_device(array, device="cuda"),
}


def numpy_view(managed):
    cupy.cuda.get_current_stream().synchronize()
    return np.from_dlpack(managed)


def test_numpy_to_torch_bf16_and_back_through_cupy_and_jax():
    view = np.random.default_rng(1).standard_normal((600, 900), np.float32)[::-2, 1::3]
    want = torch.from_numpy(view.copy()).bfloat16()
    in_torch = torch.empty(view.shape, dtype=torch.bfloat16, device="cuda")
    ndmove.copy(in_torch, view)
    assert torch.equal(in_torch.cpu().view(torch.int16), want.view(torch.int16))

    in_cupy = cupy.empty(view.shape, cupy.float32)
    ndmove.copy(in_cupy, in_torch)
    in_jax = jax.numpy.from_dlpack(ndmove.to_device(in_cupy, jax.numpy.bfloat16))
    assert np.asarray(in_jax).tobytes() == want.view(torch.int16).numpy().tobytes()
    assert np.from_dlpack(ndmove.to_host(in_jax, "f32")).tobytes() == want.float().numpy().tobytes()


@pytest.mark.parametrize(
    ("dst_place", "src_place"),
    [pair for pair in itertools.product(PLACES, PLACES) if pair[0] != "jax"],
)
def test_mixed_pairs(dst_place, src_place):
    rng = np.random.default_rng(2)
    updates, index = rng.standard_normal((500, 7), np.float32), rng.integers(0, 9, 500, np.int32)
    dst, want = PLACES[dst_place](np.zeros((9, 7), np.float32)), np.ones((9, 7), np.float32)
    ndmove.fill(dst, 1)
    ndmove.index_add(dst, PLACES[src_place](updates), 0, PLACES[src_place](index))
    np.add.at(want, index, updates)
    assert fetch(dst).tobytes() == want.tobytes()


def test_strided_operands():
    array = np.arange(300 * 200, dtype=np.float32).reshape(300, 200)
    dst, want = torch.zeros((250, 310), device="cuda"), np.zeros((250, 310), np.float32)
    ndmove.copy(dst[3:203:2, 5:305].T, cupy.asarray(array)[::-1, ::-2])
    want[3:203:2, 5:305] = array[::-1, ::-2].T
    assert fetch(dst).tobytes() == want.tobytes()


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "bfloat16", "bool", "complex64"])
def test_dtypes_cross_both_ways(name):
    dtype = getattr(torch, name)
    values = torch.linspace(-400, 400, 801, device="cuda")
    got = torch.from_dlpack(ndmove.to_device(values, dtype))
    assert got.dtype == dtype
    assert torch.equal(got.view(torch.uint8), values.to(dtype).view(torch.uint8))
    assert ndmove.to_device(got).dtype == ndmove.empty(1, name).dtype


def slow_torch(value):
    tensor, stream = torch.zeros(N, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    stall(stream.cuda_stream)
    with torch.cuda.stream(stream):
        return tensor.fill_(value), torch.cuda.stream(stream)


def slow_cupy(value):
    array, stream = cupy.zeros(N, cupy.float32), cupy.cuda.Stream(non_blocking=True)
    torch.cuda.synchronize()
    stall(stream.ptr)
    with stream:
        array += np.float32(value)
    return array, stream


def slow_jax(value):
    ones = jax.numpy.ones((4096, 4096))
    ones = jax.lax.fori_loop(0, 100, lambda _, m: m @ m / 4096, ones)
    return ones.reshape(-1)[:N] * value, torch.cuda.stream(None)


def slow_ndmove(value):
    tensor, stream = ndmove.to_device(np.zeros(N, np.float32)), torch.cuda.Stream()
    stall(stream.cuda_stream)
    ndmove.fill(tensor, value, stream=stream, asynchronous=True)
    return tensor, torch.cuda.stream(None)


@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("produce", [slow_torch, slow_cupy, slow_jax, slow_ndmove])
def test_we_wait_for_a_slow_producer(produce, own_stream):
    dst = ndmove.empty(N, "i32")
    for value in (3, 4):  # the first round also loads kernels, which may wait by itself
        src, producers_stream = produce(value)
        with producers_stream:
            ndmove.copy(dst, src, stream=torch.cuda.Stream() if own_stream else None)
        assert (fetch(dst) == value).all()


def double_in_torch(tensor):
    with torch.cuda.stream(torch.cuda.Stream()):
        return (torch.from_dlpack(tensor) * 2).cpu().numpy()


def double_in_cupy(tensor):
    with cupy.cuda.Stream(non_blocking=True):
        return (cupy.from_dlpack(tensor) * 2).get()


def double_in_jax(tensor):
    return np.asarray(jax.numpy.from_dlpack(tensor) * 2)


def double_in_numpy(tensor):
    return np.from_dlpack(tensor, device="cpu") * 2


@pytest.mark.parametrize(
    "double", [double_in_torch, double_in_cupy, double_in_jax, double_in_numpy]
)
def test_a_consumer_waits_for_us(double):
    for value in (3, 4):
        assert (double(slow_ndmove(value)[0]) == 2 * value).all()


def test_an_asynchronous_call_returns_at_once_and_keeps_its_operands():
    stream, dst = torch.cuda.Stream(), torch.zeros(N, device="cuda")
    ndmove.copy(dst, torch.full((N,), 1.0, device="cuda"))
    stall(stream.cuda_stream)
    ndmove.copy(dst, torch.full((N,), 5.0, device="cuda"), stream=stream, asynchronous=True)
    assert not stream.query()
    torch.full((N,), 6.0, device="cuda")  # would get the source's memory, were that free
    ndmove.sync()
    assert stream.query()
    assert (dst == 5).all()


def test_memory_is_not_reused_under_a_slow_consumer():
    for value in (3, 4):
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            borrowed = torch.from_dlpack(ndmove.to_device(np.full(N, value)))
            stall(stream.cuda_stream)
            result = borrowed + 0
        del borrowed
        ndmove.to_device(np.full(N, -1))
        stream.synchronize()
        assert (result == value).all()


def test_a_bad_index_is_an_index_error_and_harms_nobody():
    table, index = torch.ones(4, device="cuda"), cupy.array([1, 4])
    with pytest.raises(IndexError, match="value 4 at position 1"):
        ndmove.index_add(table, table[:2], 0, index)
    ndmove.index_add(table, table[:2], 0, index, stream=torch.cuda.Stream(), asynchronous=True)
    with pytest.raises(IndexError, match="value 4 at position 1"):
        ndmove.sync()
    assert table.sum().item() == 4


def test_rounds_through_torch_leak_no_device_memory():
    src = torch.ones(1024, device="cuda")
    torch.from_dlpack(ndmove.to_device(src))
    free_before = torch.cuda.mem_get_info()[0]
    for _ in range(100_000):  # 400 MB in all
        torch.from_dlpack(ndmove.to_device(src))
    assert free_before - torch.cuda.mem_get_info()[0] <= 64 << 20
