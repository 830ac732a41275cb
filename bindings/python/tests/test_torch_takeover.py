"""enable() under unchanged programs."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from torch_support import draw, needs_cuda, on_each_device, same_bits, torch

import ndmove.torch as nt

ROWS, ENTRIES, WIDTH = 7, 3000, 5


@pytest.fixture
def enabled():
    nt.report(reset=True)
    with nt.enable():
        yield
    nt.sync()


def crowded(device):
    """Terms whose sum shows their order, and that sum."""
    index = torch.randint(ROWS, (ENTRIES,), generator=draw(1))
    terms = torch.randn(ENTRIES, WIDTH, generator=draw(2)) * 1000
    want = np.zeros((ROWS, WIDTH), np.float32)
    np.add.at(want, index.numpy(), terms.numpy())
    return index.to(device), terms.to(device), torch.from_numpy(want)


def gradient_of(read, zeros, terms):
    table = zeros.detach().requires_grad_()
    return torch.autograd.grad(read(table), table, terms)[0]


def wide(index):
    return index[:, None].expand(-1, WIDTH)


SUMS = {
    "index_add": lambda z, i, t: z.index_add(0, i, t),
    "alpha": lambda z, i, t: torch.index_add(z, 0, i.int(), t / 2, alpha=2, out=z.new_empty(0)),
    "scatter_add": lambda z, i, t: z.scatter_add_(0, wide(i), t),
    "scatter_reduce": lambda z, i, t: z.scatter_reduce(0, wide(i).clone(), t, "sum"),
    "index_put": lambda z, i, t: z.index_put((i - ROWS,), t, accumulate=True),
    "two indices": lambda z, i, t: z.index_put_((i[:, None], torch.arange(WIDTH)), t, True),
    "index_select": lambda z, i, t: gradient_of(lambda x: x.index_select(0, i), z, t),
    "gather": lambda z, i, t: gradient_of(lambda x: x.gather(0, wide(i)), z, t),
    "subscript": lambda z, i, t: gradient_of(lambda x: x.t()[:, i].t(), z, t),
    "embedding": lambda z, i, t: gradient_of(lambda x: torch.embedding(x, i), z, t),
}


@on_each_device
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("name", SUMS)
def test_every_sum_is_that_of_a_loop(enabled, name, deterministic, device):
    index, terms, want = crowded(device)
    torch.use_deterministic_algorithms(deterministic)
    try:
        got = SUMS[name](terms.new_zeros(ROWS, WIDTH), index, terms)
    finally:
        torch.use_deterministic_algorithms(False)
    assert same_bits(got, want)
    assert nt.report().taken
    assert not nt.report().fell_back


@on_each_device
def test_subscripts_follow_numpy(enabled, device):
    rng = np.random.default_rng(3)
    one, other, mask = rng.integers(-3, 3, (4, 1)), rng.integers(-3, 3, 2), np.arange(4) % 2 == 0
    every = slice(None)
    for key in [
        (one, other),
        (every, one, other),
        (one, every, other),
        (every, one, every, other),
        (every, mask, other),
        (..., other),
        (np.ones((3, 4), bool), every, np.arange(12) % 3),
    ]:
        shape = np.zeros((3, 4, 5, 6))[key].shape
        for values in [rng.random(shape), rng.random(shape[-1:]), np.array(0.5)]:
            want, got = np.zeros((3, 4, 5, 6)), torch.zeros(3, 4, 5, 6, device=device).double()
            want[key] = values
            parts = tuple(torch.tensor(k) if isinstance(k, np.ndarray) else k for k in key)
            got[parts] = torch.tensor(values, device=device if values.ndim else "cpu")
            assert np.array_equal(got.cpu().numpy(), want), key
    assert nt.report().taken["_index_put_impl_"] == 21


@on_each_device
def test_an_integer_mean_rounds_down(enabled, device):
    index, terms = torch.tensor([0, 0, 2], device=device), torch.tensor([-1, -2, 5], device=device)
    sevens = terms.new_full((3,), 7)
    assert sevens.scatter_reduce(0, index, terms, "mean", include_self=False).tolist() == [-2, 7, 5]
    assert sevens.scatter_reduce(0, index, terms, "mean").tolist() == [1, 7, 6]


@needs_cuda
def test_copies_keep_their_layouts_and_signs():
    def copies():
        return [
            *(view.clone() for view in views),
            *(view.contiguous() for view in views),
            *(view.clone(memory_format=torch.channels_last) for view in views),
        ]

    x = torch.randn(2, 3, 40, 50, dtype=torch.complex64, device="cuda")
    views = [x.mT, x.mH, x.real[..., ::2], x.conj().imag, x[:, :1].expand_as(x), x[:0], x.real > 0]
    want = copies()
    nt.report(reset=True)
    with nt.enable(copies=True):
        got = copies()
    torch.testing.assert_close(got, want, rtol=0, atol=0, check_stride=True)
    assert nt.report().taken["clone"] >= 10


def test_the_switch_nests_and_reaches_every_thread():
    def taken():
        nt.report(reset=True)
        thread = threading.Thread(target=lambda: torch.ones(2).index_add(0, index, torch.ones(1)))
        thread.start()
        thread.join()
        return nt.report().taken["index_add"], nt.is_enabled()

    index = torch.tensor([1])
    with nt.enable():
        with nt.enable(), nt.disable():
            assert taken() == (0, False)
        assert taken() == (1, True)
    assert taken() == (0, False)
    nt.enable()
    assert taken() == (1, True)
    nt.disable()
    assert taken() == (0, False)


def test_the_report_lists_what_fell_back(enabled):
    flags = torch.zeros(3, dtype=torch.bool)
    assert flags.scatter_reduce(0, torch.tensor([1]), ~flags, "amax").tolist() == [0, 1, 0]
    assert nt.report().fell_back == {("scatter_reduce.two", "dtype torch.bool"): 1}
    assert "fell back to PyTorch: dtype torch.bool" in str(nt.report(reset=True))
    assert str(nt.report()) == "no calls"


MISTAKES = [
    lambda x, i: x.index_add_(0, i, torch.ones(2, 3).double()),
    lambda x, i: x.index_add_(0, i, torch.ones(1, 3)),
    lambda x, i: x.index_add_(0, i.short(), torch.ones(2, 3)),
    lambda x, i: x.index_add_(2, i, torch.ones(2, 3)),
    lambda x, i: x.index_add_(0, i, x[:2]),
    lambda x, i: x[:1].expand(4, 3).index_add_(0, i, torch.ones(2, 3)),
    lambda x, i: x.index_select(0, i[None]),
    lambda x, i: x.gather(0, i),
    lambda x, i: x[i.float()],
    lambda x, i: x.index_add_(0, i, torch.ones(2, 3).long(), alpha=0.5),
    lambda x, i: x.char().index_add_(0, i, torch.ones(2, 3).char(), alpha=300),
    lambda x, i: x.half().index_add_(0, i, torch.ones(2, 3).half(), alpha=1e6),
    lambda x, i: x.half().scatter_(0, i[:, None], 1e6),
    lambda x, i: x.index_copy_(0, i.int(), torch.ones(2, 3)),
    lambda x, i: x.scatter_add_(0, i[:, None], torch.ones(1, 3)),
    lambda x, i: x.scatter_reduce_(0, i[:, None], torch.ones(2, 3), "add"),
    lambda x, i: x.scatter_(0, i[:, None], 1e300),
    lambda x, i: x.index_put_((i,), torch.ones(1, 2, 3)),
    lambda x, i: x.index_put_((i, i, i), torch.ones(2)),
    lambda x, i: x.index_put_((i, torch.arange(3)), torch.ones(())),
    lambda x, i: torch.index_add(x, 0, i, torch.ones(2, 3), out=torch.empty(4, 3).double()),
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_pytorchs_own_error(mistake):
    table, index = torch.zeros(4, 3), torch.tensor([0, 1])
    with pytest.raises((RuntimeError, IndexError)) as theirs:
        mistake(table, index)
    with nt.enable(), pytest.raises(theirs.type) as mine:
        mistake(table, index)
    assert str(mine.value) == str(theirs.value)
    assert not table.any()


@on_each_device
@pytest.mark.parametrize("value", [-1, 4])
def test_a_bad_index_is_both_kinds_of_error_and_writes_nothing(enabled, value, device):
    def add_and_wait():
        table.index_add_(0, torch.tensor([0, value], device=device), table.new_ones(2))
        assert device == "cuda"
        nt.sync()

    table = torch.zeros(4, device=device)
    with pytest.raises(IndexError, match=f"value {value} at position 1") as caught:
        add_and_wait()
    assert isinstance(caught.value, RuntimeError)
    assert not table.any()


@needs_cuda
def test_a_later_operation_raises_a_bad_index_once_and_none_waits(enabled):
    index, terms, want = crowded("cuda")
    table, bad = terms.new_zeros(ROWS, WIDTH), index + 1
    table.index_add(0, index, terms)
    torch.cuda.synchronize()
    torch.cuda._sleep(400_000_000)
    table.index_add_(0, bad, terms)
    table.index_add(0, index, terms)
    assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    with pytest.raises(nt.BadIndexError, match=r"earlier operation.*value 7"):
        table.index_add_(0, index, terms)
    assert same_bits(table.index_add_(0, index, terms), want)


@needs_cuda
def test_a_last_bad_index_is_reported_at_exit():
    program = (
        "import torch, ndmove.torch; ndmove.torch.enable(); x = torch.ones(2).cuda()\n"
        "x.index_add(0, torch.tensor([0, 9]).cuda(), x)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "BadIndexError" in ended.stderr


@needs_cuda
def test_a_sort_takes_pytorchs_memory_and_replays_in_a_graph(enabled):
    index = torch.randint(5000, (200_000,), generator=draw(4)).cuda()
    terms, table = torch.randn(200_000, 64).cuda(), torch.zeros(5000, 64).cuda()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    table.index_add_(0, index, terms)
    assert torch.cuda.max_memory_allocated() > before == torch.cuda.memory_allocated()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        table.zero_().index_add_(0, index, terms).scatter_(0, index[:9, None], 2.0)
    terms.normal_()
    graph.replay()
    want = torch.zeros(5000, 64).index_add_(0, index.cpu(), terms.cpu())
    assert same_bits(table, want.scatter_(0, index[:9, None].cpu(), 2.0))


@on_each_device
def test_compiled_code_keeps_ndmoves_kernels(enabled, device):
    @torch.compile
    def program(table, index, terms):
        sums = table.index_add(0, index, terms), table.scatter_add(0, wide(index), terms)
        return *sums, torch.embedding(table, index)

    index, terms, want = crowded(device)
    table = terms.new_zeros(ROWS, WIDTH, requires_grad=True)
    *sums, rows = program(table, index, terms)
    sums += torch.autograd.grad(rows, table, terms)
    assert all(same_bits(each, want) for each in sums)
    assert nt.report().taken.total() >= 3


COMPILED_AT_OTHER_TIMES = """
import faulthandler, threading, torch, ndmove.torch as nt

faulthandler.dump_traceback_later(240, exit=True)  # so that a hang fails, and says where
x, index = torch.ones(5, 3, requires_grad=True), torch.tensor([1, 1, 4])
read = torch.compile(lambda x: x[index].square().sum())
read(x).backward()  # neither this code nor its cache may serve below
with nt.enable():
    loss = read(x)
loss.backward()  # nor may this fill the cache with atomics
torch.compiler.reset()
nt.enable()
thread = threading.Thread(target=lambda: read(x).backward())
thread.start()
thread.join()
assert nt.report().taken["_index_put_impl_"] == 1, nt.report()
"""


def test_no_cache_serves_code_that_leaves_ndmove_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    # With an empty cache, PyTorch would build and run a probe for each vector instruction set.
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "0")
    subprocess.run([sys.executable, "-c", COMPILED_AT_OTHER_TIMES], check=True)
