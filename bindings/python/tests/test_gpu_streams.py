"""Which stream a call runs on, and what it is ordered with."""

import threading

import numpy as np
import pytest
from gpu_support import N, cupy, fetch, needs_gpu, stall, torch

import ndmove

pytestmark = needs_gpu


@pytest.fixture
def stream():
    """A stream that the default one does not wait for. A kernel's first launch may, so warm up."""
    ones = torch.ones(N, device="cuda")
    (ones.fill_(1) + 0).cpu()
    (cupy.ones(N, "f4") + 0).fill(1)
    side = torch.cuda.Stream()
    stall(side.cuda_stream)
    torch.cuda.synchronize()
    yield side
    torch.cuda.synchronize()


def test_a_call_runs_on_torchs_current_stream(stream):
    dst, fives = torch.zeros(N, device="cuda"), torch.full((N,), 5.0, device="cuda")
    torch.cuda.synchronize()
    stall(0)
    with torch.cuda.stream(stream):
        ndmove.copy(dst, fives, asynchronous=True)
        assert (dst.cpu() == 5).all()


def test_a_call_runs_on_cupys_current_stream(stream):
    dst, fives = cupy.zeros(N, "f4"), cupy.full(N, 5, "f4")
    torch.cuda.synchronize()
    stall(0)
    with cupy.cuda.Stream(non_blocking=True):
        ndmove.copy(dst, fives, asynchronous=True)
        assert (dst.get() == 5).all()


@pytest.mark.parametrize("torch_writes", [False, True])
def test_a_call_is_in_the_order_of_both_frameworks(stream, torch_writes):
    in_torch, in_cupy = torch.zeros(N, device="cuda"), cupy.zeros(N, "f4")
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), cupy.cuda.Stream(non_blocking=True) as other:
        dst, src = (in_torch, in_cupy) if torch_writes else (in_cupy, in_torch)
        for slow in (stream.cuda_stream, other.ptr):
            stall(slow)
            src[:] = 3
            ndmove.copy(dst, src, asynchronous=True)
            src[:] = 4
            assert (fetch(dst) == 3).all()
            dst[:] = 0


def test_calls_are_captured_and_a_replays_bad_index_is_raised(stream):
    table, ones = torch.zeros(4, device="cuda"), torch.ones(1000, device="cuda")
    index, own = torch.zeros(1000, dtype=torch.int64, device="cuda"), ndmove.empty(4, "f32")
    in_cupy, graph = cupy.zeros(4, "f4"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ndmove.copy(ones, 2, asynchronous=True)
        ndmove.index_add(table, ones, 0, index, asynchronous=True)
        ndmove.copy(own, table, asynchronous=True)
        ndmove.copy(table[1:], in_cupy[1:], asynchronous=True)
        with pytest.raises(NotImplementedError, match="captured"):
            ndmove.fill(table, 1)
        with pytest.raises(NotImplementedError, match="not being captured"):
            ndmove.copy(in_cupy, table, asynchronous=True)
    assert table.tolist() == [0, 0, 0, 0]
    graph.replay()
    graph.replay()
    assert table.tolist() == fetch(own).tolist() == [4000, 0, 0, 0]
    index[5] = 9
    with torch.cuda.stream(stream):
        stream.wait_stream(torch.cuda.default_stream())
        stall(stream.cuda_stream)
        graph.replay()
    with pytest.raises(IndexError, match="value 9 at position 5"):
        ndmove.sync()


def test_to_host_sees_what_a_consumer_has_just_written(stream):
    tensor = ndmove.to_device(np.zeros(N, np.float32))
    in_torch, in_cupy = torch.from_dlpack(tensor), cupy.from_dlpack(tensor)
    with torch.cuda.stream(stream):
        stall(stream.cuda_stream)
        in_torch.fill_(3)
        assert (np.asarray(ndmove.to_host(tensor)) == 3).all()
        stall(stream.cuda_stream)
        in_torch.fill_(4)
        assert (np.asarray(ndmove.to_host(in_torch)) == 4).all()
        with cupy.cuda.Stream(non_blocking=True) as other:
            stall(other.ptr)
            in_cupy.fill(5)
            assert (np.asarray(ndmove.to_host(tensor)) == 5).all()


def test_calls_on_pinned_memory_follow_each_other(stream):
    pinned, gpu = torch.zeros(N).pin_memory(), torch.full((N,), 5.0, device="cuda")
    out, other = np.zeros(N, np.float32), torch.zeros(N, device="cuda")

    def late_download(value):
        gpu.fill_(value)
        stall(0)
        ndmove.copy(pinned, gpu, asynchronous=True)
        assert not torch.cuda.default_stream().query()

    late_download(5)
    ndmove.copy(out, pinned.numpy())
    assert (out == 5).all()

    late_download(6)
    with torch.cuda.stream(stream):
        ndmove.copy(other, pinned, asynchronous=True)
        assert (other.cpu() == 6).all()

    late_download(7)
    ndmove.fill(other, pinned[3], asynchronous=True)
    assert (other == 7).all()

    stall(0)
    ndmove.copy(other, pinned[:1], asynchronous=True)
    ndmove.copy(out, pinned)  # both only read
    assert not torch.cuda.default_stream().query()
    ndmove.fill(pinned, 8)
    assert (other == 7).all()


def test_sync_raises_a_bad_index_from_autograds_thread(stream):
    class Faulty(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x + 0

        @staticmethod
        def backward(_, grad):
            assert threading.current_thread() is not threading.main_thread()
            result = torch.zeros_like(grad)
            ndmove.index_add(result, grad, 0, torch.tensor([0, 7]).cuda(), asynchronous=True)
            return result

    with torch.cuda.stream(stream):
        Faulty.apply(torch.ones(2, device="cuda", requires_grad=True)).sum().backward()
    with pytest.raises(IndexError, match="value 7"):
        ndmove.sync()
    ndmove.sync()


@pytest.mark.parametrize(
    ("view", "want"),
    [
        (lambda z: z.conj(), 1 - 2j),
        (lambda z: list(z), 1 + 2j),
        (lambda z: [z.numpy()], 1 + 2j),
        (lambda z: z.numpy().view(">c8"), np.complex64(1 + 2j).byteswap()),
    ],
)
def test_a_conversion_waits_for_the_call_that_writes_its_source(stream, view, want):
    pinned = torch.zeros(4, dtype=torch.complex64).pin_memory()
    gpu, out = torch.full((4,), 1 + 2j, device="cuda"), np.zeros(4, np.complex64)
    stall(0)
    ndmove.copy(pinned, gpu, asynchronous=True)
    ndmove.copy(out, view(pinned))
    assert (out == want).all()


def test_each_threads_default_stream_is_a_stream_of_its_own(stream):
    pinned, gpu = torch.zeros(N).pin_memory(), torch.full((N,), 5.0, device="cuda")
    other = torch.zeros(N, device="cuda")
    with torch.cuda.stream(stream):
        stall(stream.cuda_stream)
        ndmove.copy(pinned, gpu, stream=2, asynchronous=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        in_cupy = cupy.from_dlpack(other)

    def upload():
        with cupy.cuda.Stream.ptds:
            ndmove.copy(in_cupy, pinned.numpy())

    thread = threading.Thread(target=upload)
    thread.start()
    thread.join()
    assert (other == 5).all()


def test_a_download_into_pinned_memory_does_not_wait():
    src, pinned = torch.arange(N, device="cuda"), ndmove.empty(N, "i64", pinned=True)
    stall(0)
    ndmove.copy(pinned, src, asynchronous=True)
    assert not torch.cuda.default_stream().query()
    ndmove.sync()
    for result in pinned, ndmove.to_host(src, pinned=True):
        assert torch.from_dlpack(result).is_pinned()
        assert torch.equal(torch.from_dlpack(result), src.cpu())
