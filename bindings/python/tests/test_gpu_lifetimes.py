"""How long memory on a GPU is kept, and what never waits."""

import gc
import os
import threading
import weakref

import numpy as np
import pytest
from gpu_support import N, cupy, fetch, jax, needs_gpu, stall, torch
from test_protocol import resident_bytes

import ndmove

pytestmark = needs_gpu

MIB, GIB = 1 << 20, 1 << 30


def used_bytes():
    free, total = torch.cuda.mem_get_info()
    return total - free


@pytest.fixture(autouse=True)
def nothing_kept():
    gc.collect()
    stall(0)
    ndmove.trim()
    yield
    ndmove.trim()
    torch.cuda.empty_cache()
    cupy.get_default_memory_pool().free_all_blocks()


def is_stalled():
    return not torch.cuda.default_stream().query()


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def test_10000_threads_run_in_flat_memory():
    host, latest = np.zeros(N, np.float32), [None]
    x, index = torch.ones(1000, device="cuda"), torch.arange(1000, device="cuda")

    def work():
        latest[0] = ndmove.to_device(host, "bf16")
        ndmove.scatter(latest[0], x, 0, index, asynchronous=True)

    for _ in range(200):
        in_thread(work)
    device, resident = used_bytes(), resident_bytes()
    for _ in range(10_000):
        in_thread(work)
    assert used_bytes() - device <= 32 * MIB
    assert resident_bytes() - resident <= 16 * MIB
    assert np.asarray(ndmove.to_host(latest[0], "f32")).sum() == 1000


@pytest.mark.parametrize("use", [lambda tensor: None, lambda tensor: torch.from_dlpack(tensor)])
def test_sync_and_trim_give_a_dropped_tensor_back(use):
    before = used_bytes()
    use(ndmove.empty(8 * GIB, "u8"))
    ndmove.sync()
    assert used_bytes() - before <= GIB + 64 * MIB
    ndmove.trim()
    assert used_bytes() - before <= 32 * MIB


@pytest.mark.parametrize("use", [lambda tensor: None, lambda tensor: torch.from_dlpack(tensor)])
def test_results_that_die_young_do_not_pile_up(use):
    src = torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")
    before = used_bytes()
    stall(0)
    for _ in range(200):
        result = ndmove.to_device(src, asynchronous=True)
        use(result)
        assert used_bytes() - before <= 512 * MIB


def test_dropping_an_export_and_leaving_a_thread_wait_for_nothing():
    borrowed = torch.from_dlpack(ndmove.empty(GIB, "u8"))
    dst = torch.zeros(N, device="cuda")
    stall(0)
    del borrowed
    in_thread(lambda: ndmove.fill(dst, 1, asynchronous=True))
    assert is_stalled()


def test_dropping_an_export_leaves_a_capture_intact():
    borrowed, graph = torch.from_dlpack(ndmove.empty(GIB, "u8")), torch.cuda.CUDAGraph()
    counter = torch.zeros(1, device="cuda")
    with torch.cuda.graph(graph):
        counter += 1
        del borrowed
        in_thread(lambda: ndmove.to_device([1, 2]))  # which frees it
        in_thread(ndmove.sync)
    graph.replay()
    assert counter.item() == 1


@pytest.mark.parametrize("make", [lambda: torch, lambda: cupy])
def test_calls_on_large_tables_do_not_wait(make):
    module = make()
    on_gpu = {"device": "cuda"} if module is torch else {}
    tables = [module.empty((5, GIB), dtype=module.uint8, **on_gpu) for _ in range(2)]
    stall(0)
    for row in range(5):
        for table in tables:
            ndmove.fill(table[row], row, asynchronous=True)
            ndmove.fill(table[:, :4], row, stream=0, asynchronous=True)
    assert is_stalled()


def test_calls_on_a_large_table_of_jax_or_another_stream_do_not_wait():
    side, out = torch.cuda.Stream(), torch.empty(1, device="cuda")
    index = torch.zeros(1, dtype=torch.int64, device="cuda")
    tables = jax.numpy.zeros(GIB // 2).block_until_ready(), torch.zeros(GIB // 2, device="cuda")
    stall(side.cuda_stream)
    for table in tables * 3:
        ndmove.index_select(out, table, 0, index, stream=side, asynchronous=True)
    assert not side.query()


def test_torch_operands_on_the_current_stream_are_not_held():
    dst = torch.empty(N, device="cuda")
    before = torch.cuda.memory_allocated()
    stall(0)
    ndmove.copy(dst, torch.ones(N, device="cuda"), asynchronous=True)
    assert torch.cuda.memory_allocated() == before
    assert (dst == 1).all()


def test_other_operands_are_held_for_just_their_own_call():
    dst, src = torch.empty(N, device="cuda"), cupy.ones(N, "f4")
    alive, done = weakref.ref(src), torch.cuda.Event()
    stall(0)
    ndmove.copy(dst, src, asynchronous=True)
    del src
    done.record()
    stall(0)
    ndmove.copy(dst, torch.full((N,), 2.0).pin_memory(), asynchronous=True)
    assert alive() is not None
    done.synchronize()
    ndmove.fill(np.zeros(1), 0)
    assert alive() is None
    assert is_stalled()
    torch.full((N,), 3.0).pin_memory()  # would get the source's memory, were that free
    assert (fetch(dst) == 2).all()


def test_dead_operands_do_not_pile_up():
    dst, pool = cupy.empty(256 * MIB, "u1"), cupy.get_default_memory_pool()
    before = pool.used_bytes()
    stall(0)
    for _ in range(40):
        ndmove.copy(dst[::2], cupy.empty(256 * MIB, "u1")[::2], asynchronous=True)
        assert pool.used_bytes() - before <= GIB + 256 * MIB


def test_calls_on_temporary_views_of_a_large_table_do_not_wait():
    on_gpu, pinned = torch.zeros(GIB // 2, device="cuda"), torch.zeros(GIB // 2, pin_memory=True)
    out = torch.empty(4, device="cuda")
    cupy.from_dlpack(on_gpu)
    stall(0)
    for row in range(5):
        ndmove.copy(out, pinned.numpy()[row : row + 4], asynchronous=True)
    for row in range(5):
        ndmove.copy(out, cupy.from_dlpack(on_gpu)[row : row + 4], asynchronous=True)
    assert is_stalled()


def test_a_forked_child_leaves_held_operands_alone():
    dst, src = torch.empty(N, device="cuda"), cupy.ones(N, "f4")
    alive = weakref.ref(src)
    stall(0)
    ndmove.copy(dst, src, asynchronous=True)
    del src
    if (child := os.fork()) == 0:
        os._exit(alive() is None)
    assert os.waitpid(child, 0)[1] == 0
