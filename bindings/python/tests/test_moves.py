"""move, group and nonzero against NumPy, PyTorch, SciPy and ONNX, on the CPU and the GPU."""

import subprocess
import sys

import numpy as np
import pytest
from gpu_support import needs_gpu

import ndmove

SEEDS = range(6)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


def placed(value, device):
    if isinstance(value, tuple):
        return tuple(placed(each, device) for each in value)
    if isinstance(value, ndmove.Flat):
        return ndmove.Flat(placed(value.index, device), value.axes)
    return ndmove.to_device(value, device=device) if isinstance(value, np.ndarray) else value


def moved(device, dst, src, **keywords):
    result = placed(dst, device)
    keywords = {name: placed(value, device) for name, value in keywords.items()}
    ndmove.move(result, placed(src, device), **keywords)
    return np.asarray(ndmove.to_host(result))


def assert_same_bits(got, want):
    want = np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert got.tobytes() == want.tobytes()


def ragged_offsets(rng, rows, entries):
    return np.concatenate([[0], np.sort(rng.integers(0, entries, rows - 1)), [entries]])


def test_a_mean_without_self():
    for call in (ndmove.index_reduce, ndmove.scatter_reduce):
        dst = np.full(3, 7.0)
        call(dst, [1, 3, 5], 0, [0, 0, 2], "mean", include_self=False)
        assert dst.tolist() == [2, 7, 5]
    dst = np.full(3, 7.0)
    ndmove.move(dst, [1, 3, 5], dst_index=[0, 0, 2], reduction="mean", include_self=False)
    assert dst.tolist() == [2, 7, 5]


def test_a_product_is_rounded_before_it_is_added(device):
    factor = 1 + 2**-12
    assert moved(device, np.float32([-1]), factor, weight=factor, reduction="sum")[0] == 2**-11


@pytest.mark.parametrize("seed", SEEDS)
def test_numpy_fancy_indexing(device, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((9, 7, 5, 3))
    where = (rng.integers(-9, 9, (40, 1)), rng.integers(-7, 7, 11), rng.integers(0, 5, (40, 11)))
    where = where[: 1 + seed % 3]
    assert_same_bits(moved(device, np.empty_like(x[where]), x, src_index=where), x[where])
    flat = rng.integers(0, x.size, (30, 20))
    taken = moved(device, np.empty(flat.shape), x, src_index=ndmove.Flat(flat, 4))
    assert_same_bits(taken, x.take(flat))
    values, want = rng.standard_normal(x[where].shape), x.copy()
    want[where] = values
    assert_same_bits(moved(device, x, values, dst_index=where), want)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("reduction", ["sum", "prod", "min", "max"])
def test_numpy_ufunc_at(device, seed, reduction):
    ufunc = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}[reduction]
    rng, entries = np.random.default_rng(seed), 7 * 3**seed
    grid, x = rng.standard_normal((6, 50, 8), np.float32), rng.standard_normal((99, 8), np.float32)
    where = (rng.integers(0, 6, entries), rng.integers(-50, 50, entries))
    source, weight = rng.integers(0, 99, entries), rng.standard_normal((entries, 1), np.float32)
    want = grid.copy()
    ufunc.at(want, where, weight * x[source])
    parts = {"dst_index": where, "src_index": source, "weight": weight, "reduction": reduction}
    assert_same_bits(moved(device, grid, x, **parts), want)


@pytest.mark.parametrize("seed", SEEDS)
def test_torch_index_put(device, seed):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(seed)
    table, values = rng.standard_normal((5, 6, 4)), rng.standard_normal((20, 30, 4))
    where = (rng.integers(-5, 5, (20, 1)), rng.integers(0, 6, (20, 30)))
    want = torch.tensor(table).index_put_(
        tuple(map(torch.tensor, where)), torch.tensor(values), accumulate=True
    )
    assert_same_bits(moved(device, table, values, dst_index=where, reduction="sum"), want)


@pytest.mark.parametrize("mode", ["sum", "mean", "max", "weighted"])
def test_torch_embedding_bag(device, mode):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(1)
    # PyTorch fuses its products and sums, so these have few enough bits to be exact.
    table, weight = rng.integers(-999, 999, (300, 20)) / 64, rng.integers(1, 99, 900) / 8
    ids, offsets = rng.integers(0, 300, 900), ragged_offsets(rng, 200, 900)
    reduction, weight = ("sum", weight) if mode == "weighted" else (mode, None)
    want = torch.nn.functional.embedding_bag(
        *map(torch.tensor, (ids, table, offsets)),
        mode=reduction,
        per_sample_weights=None if weight is None else torch.tensor(weight),
        include_last_offset=True,
    )
    parts = {"src_index": ids, "offsets": offsets, "reduction": reduction, "clear": True}
    parts["weight"] = None if weight is None else weight[:, None]
    assert_same_bits(moved(device, np.full((200, 20), np.nan), table, **parts), want)


@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "min", "max"])
def test_torch_segment_reduce(device, reduction):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(2)
    values, offsets = rng.standard_normal((700, 5), np.float32), ragged_offsets(rng, 40, 700)
    offsets = np.unique(offsets)  # PyTorch gives empty segments the identity, or NaN
    want = torch.segment_reduce(torch.tensor(values), reduction, offsets=torch.tensor(offsets))
    dst = np.empty(want.shape, np.float32)
    got = moved(device, dst, values, offsets=offsets, reduction=reduction, include_self=False)
    assert_same_bits(got, want)


@pytest.mark.parametrize("seed", SEEDS)
def test_scipy_csr_product(device, seed):
    sparse, rng = pytest.importorskip("scipy.sparse"), np.random.default_rng(seed)
    # Weights that are powers of two give the same sums whether or not SciPy's build fuses them.
    weights = rng.choice([0, 0, 0, 0, 0, 0, 0.25, -0.5, 1, 8], (150, 90))
    matrix, x = sparse.csr_array(weights), rng.standard_normal((90, 1 + 7 * seed))
    parts = {"offsets": matrix.indptr, "src_index": matrix.indices, "weight": matrix.data[:, None]}
    got = moved(device, np.empty((150, x.shape[1])), x, reduction="sum", clear=True, **parts)
    assert_same_bits(got, matrix @ x)


def run_onnx(operator, inputs, **attributes):
    onnx, reference = pytest.importorskip("onnx"), pytest.importorskip("onnx.reference")
    node = onnx.helper.make_node(operator, list(inputs), ["out"], **attributes)
    return reference.ReferenceEvaluator(node).run(None, inputs)[0]


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("batch_dims", [0, 1])
def test_onnx_gather_nd(device, depth, batch_dims):
    rng = np.random.default_rng(depth)
    data, indices = (
        rng.standard_normal((6, 5, 7, 5), np.float32),
        rng.integers(-5, 5, (6, 9, depth)),
    )
    want = run_onnx("GatherND", {"data": data, "indices": indices}, batch_dims=batch_dims)
    where = (np.arange(6)[:, None],) * batch_dims + tuple(np.moveaxis(indices, -1, 0))
    assert_same_bits(moved(device, np.empty_like(want), data, src_index=where), want)


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("theirs", ["none", "add", "mul", "min", "max"])
def test_onnx_scatter_nd(device, depth, theirs):
    rng = np.random.default_rng(depth)
    data, indices = rng.standard_normal((4, 5, 6), np.float32), rng.integers(-4, 4, (3, 9, depth))
    updates = rng.standard_normal((3, 9, *data.shape[depth:]), np.float32)
    inputs = {"data": data, "indices": indices, "updates": updates}
    ours = {"none": None, "add": "sum", "mul": "prod"}.get(theirs, theirs)
    got = moved(device, data, updates, dst_index=tuple(np.moveaxis(indices, -1, 0)), reduction=ours)
    assert_same_bits(got, run_onnx("ScatterND", inputs, reduction=theirs))


@pytest.mark.parametrize("seed", SEEDS)
def test_group_and_nonzero_match_numpy(device, seed):
    index = np.random.default_rng(seed).integers(0, 50, (3, 5**seed)).T
    order = ndmove.empty(index.size, "i32", device=device)
    offsets, count = ndmove.empty(51, "i64", device=device), ndmove.empty((), "i64", device=device)
    ndmove.group(order, offsets, index)
    assert np.array_equal(ndmove.to_host(order), np.argsort(index.ravel(), kind="stable"))
    assert np.array_equal(np.diff(ndmove.to_host(offsets)), np.bincount(index.ravel(), None, 50))
    ndmove.nonzero(order, count, index % 3)
    want = np.flatnonzero(index % 3).tolist()
    assert np.asarray(ndmove.to_host(count)) == len(want)
    padding = [index.size] * (index.size - len(want))
    assert np.asarray(ndmove.to_host(order)).tolist() == want + padding


@needs_gpu
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 3, 24, 4104])
def test_large_skewed_moves_have_the_same_bits_on_the_gpu(dtype, width):
    rng = np.random.default_rng(width)
    rows = 3000
    entries = 3 * rows if width > 100 else 50 * rows
    dst, src = rng.normal(size=(2, rows, width)).astype(dtype)
    target = (rows * rng.random(entries) ** 4).astype(np.int32)
    order, offsets = np.empty(entries, np.int32), np.empty(rows + 1, np.int32)
    ndmove.group(order, offsets, target)
    read = {"src_index": rng.integers(-9, rows, entries), "index_mode": "skip"}
    for rows_from in ({"dst_index": target}, {"offsets": offsets, "order": order}):
        for how in ({"weight": rng.normal(size=(entries, 1))}, {"clear": True}):
            keywords = read | rows_from | how | {"reduction": "mean"}
            want = moved("cpu", dst, src, **keywords)
            assert_same_bits(moved("cuda", dst, src, **keywords), want)


def test_numbers_go_to_the_dtype_that_they_will_have():
    dst = np.zeros(2, np.float16)
    ndmove.move(dst, [2.0**-10, 0], weight=1 << 20)  # a weight may be too large for dst
    assert dst.tolist() == [1024, 0]
    ndmove.move(dst, [1 << 20, 0], weight=2.0**-10)  # and so may what it weighs
    assert dst.tolist() == [1024, 0]
    positions, count = np.empty(3, np.int32), np.empty((), np.int32)
    ndmove.nonzero(positions, count, [1 << 70, 0, 1e-300])
    assert (positions.tolist(), count) == ([0, 2, 3], 2)
    ndmove.move(dst, 1, dst_index=[1, 1, 0], count=2, reduction="sum")
    assert dst.tolist() == [1024, 2]


def test_a_tuple_is_several_indices_and_a_list_is_one():
    x, element, rows = np.arange(4).reshape(2, 2), np.empty((), int), np.empty((2, 2), int)
    ndmove.move(element, x, src_index=(1, 0))
    ndmove.move(rows, x, src_index=[1, 0])
    assert (element, rows.tolist()) == (2, [[2, 3], [0, 1]])


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"dst_index": (0,) * 9}, ValueError, "more than 8"),
        ({"dst_index": [0, 1, -1], "index_mode": "strict"}, IndexError, "value -1 at position 2"),
        ({"dst_index": ([0], "a")}, TypeError, r"dst_index\[1\]"),
        ({"dst_index": [True, False, True]}, TypeError, "dtype bool"),
        ({"dst_index": ndmove.Flat([0, 1, 2], 2)}, ValueError, "stand for 2 axes"),
        ({"reduction": "add"}, ValueError, "'max' or 'mean'"),
        ({"reduction": "max", "arg": [0, 0, 0]}, TypeError, "arg"),
        ({"offsets": [0, 2, 1, 3]}, IndexError, "offsets has value 1"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(keywords, error, words):
    dst = np.zeros(3)
    with pytest.raises(error, match=words):
        ndmove.move(dst, np.ones(3), **keywords)
    assert not dst.any()


def test_autograd_hears_of_every_output():
    torch = pytest.importorskip("torch")
    dst, arg = torch.zeros(2), torch.zeros(2, dtype=torch.int64)
    with pytest.raises(IndexError):
        ndmove.move(dst, [1, 2], dst_index=[0, 2], reduction="max", arg=arg)
    assert (dst._version, arg._version) == (0, 0)
    with pytest.raises(IndexError):
        ndmove.move(dst, [1, 2], src_index=[0, 2], reduction="max", arg=arg, clear=True)
    assert (dst.tolist(), dst._version, arg._version) == ([1, 0], 1, 1)


SMALL_STACK = """
import sys, threading, ndmove, numpy as np

def work():
    ndmove.set_threads(int(sys.argv[1]))
    index = np.arange(80000)
    for dtype, row in [("f8", 64), ("f8", 8), ("f2", 16), ("f2", 1)]:
        x = np.ones((len(index), row), dtype)
        ndmove.move(x, x, dst_index=index, src_index=index, weight=2, reduction="sum")
        ndmove.index_reduce(x, 1, 0, index, "mean")
        ndmove.move(x, x, offsets=np.arange(len(x) + 1), order=index, weight=1, reduction="sum")
        ndmove.index_add(x, x, 0, index - len(x), saturate=True)
        print(x.min(), x.max())

threading.stack_size(128 << 10)
threading.Thread(target=work).start()
"""


@pytest.mark.parametrize("threads", ["1", "8"])
def test_a_move_fits_a_small_stack(threads):
    output = subprocess.check_output([sys.executable, "-c", SMALL_STACK, threads], text=True)
    assert output == "8.0 8.0\n" * 4


def test_index_dot_agrees_with_einsum(device):
    rng = np.random.default_rng(0)
    a, b = rng.random((7, 3, 70)), rng.random((5, 3, 70))
    rows = rng.integers(-7, 7, 40), rng.integers(5, size=40).astype(np.uint8)
    result = ndmove.empty((40, 3), "f64", device=device)
    ndmove.index_dot(result, *placed((a, b, *rows), device))
    want = np.einsum("ehc,ehc->eh", a[rows[0]], b[rows[1]])
    np.testing.assert_allclose(np.asarray(ndmove.to_host(result)), want, rtol=1e-14)
