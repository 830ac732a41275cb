"""The functions of ndmove.torch, against formulas in plain PyTorch."""

import pytest
from torch_support import draw, needs_cuda, on_each_device, same_bits, torch

import ndmove.torch as nt

F = torch.nn.functional
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
TORCH_NAMES = {"sum": "sum", "mean": "mean", "min": "amin", "max": "amax", "mul": "prod"}
each_reduction = pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])


def numbers(*shape, device, seed=0):
    values = torch.randn(shape, generator=draw(seed), dtype=torch.float64)
    return values.to(device).requires_grad_()


def integers(end, *shape, device, seed=0):
    return torch.randint(end, shape, generator=draw(seed)).to(device)


def plain_scatter(src, index, dim, rows, reduce):
    start = src.new_full((*src.shape[:dim], rows, *src.shape[dim + 1 :]), reduce == "mul")
    return start.scatter_reduce(
        dim, index.expand_as(src), src, TORCH_NAMES[reduce], include_self=False
    )


def expect_alike(mine, theirs, *inputs):
    """In their values, and in their first and second derivatives."""

    def derivatives(function):
        out = function(*inputs)
        first = torch.autograd.grad(out.sin().sum(), inputs, create_graph=True)
        return out, first, torch.autograd.grad(sum(each.square().sum() for each in first), inputs)

    torch.testing.assert_close(derivatives(mine), derivatives(theirs))


@on_each_device
@pytest.mark.parametrize("reduce", TORCH_NAMES)
@pytest.mark.parametrize("shape", [(9,), (4, 9), (4, 9, 3), (1, 9, 3)])
def test_scatter(shape, reduce, device):
    index = integers(5, *shape, device=device)
    lined = index.view(1, 9, 1) if len(shape) == 1 else index.view(*shape, *[1] * (3 - len(shape)))
    expect_alike(
        lambda src: nt.scatter(src, index, -2, dim_size=6, reduce=reduce),
        lambda src: plain_scatter(src, lined, 1, 6, reduce),
        numbers(4, 9, 3, device=device),
    )


@on_each_device
def test_scatter_has_torch_scatters_conventions(device):
    src = torch.tensor([[2.0, 0, 2, -4], [0, 3, 0, -1]], device=device, requires_grad=True)
    index = torch.tensor([[0, 0, 0, 2], [2, 2, 0, 0]], device=device)
    most, arg = nt.scatter_max(src, index)
    assert (most.tolist(), arg.tolist()) == ([[2, 0, -4], [0, 0, 3]], [[0, 4, 3], [2, 4, 1]])
    assert torch.autograd.grad(most.sum(), src)[0].tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]
    product = nt.scatter_mul(src, index)
    assert torch.autograd.grad(product.sum(), src)[0].tolist() == [[0, 4, 0, 1], [3, 0, -1, 0]]
    out = -torch.ones(2, 3, device=device)
    assert nt.scatter_min(src, index, out=out)[1].tolist() == [[4, 4, 3], [4, 4, 4]]
    assert out.tolist() == [[-1, -1, -4], [-1, -1, -1]]
    assert nt.scatter_mean(src, index, out=out).tolist() == [[1, -1, -8], [-1, -1, 1]]
    assert nt.scatter_mean(src.long(), index).tolist() == [[1, 0, -4], [-1, 0, 1]]
    assert nt.scatter_max(src[:, :0], index[:, :0], dim_size=1)[1].tolist() == [[0], [0]]


@on_each_device
@each_reduction
def test_segment_csr(reduce, device):
    indptr = torch.tensor([[1, 3, 3, 7], [0, 0, 5, 6]], device=device)
    rows = torch.tensor([[3, 0, 0, 2, 2, 2, 2, 3], [1, 1, 1, 1, 1, 2, 3, 3]], device=device)
    src = numbers(2, 8, 3, device=device)
    expect_alike(
        lambda src: nt.segment_csr(src, indptr, reduce=reduce),
        lambda src: plain_scatter(src, rows[..., None], 1, 4, reduce)[:, :3],
        src,
    )
    expect_alike(
        lambda src: nt.segment_csr(src[0], indptr[0], reduce=reduce),
        lambda src: plain_scatter(src[0], rows[0, :, None], 0, 4, reduce)[:3],
        src,
    )
    assert torch.equal(nt.segment_max_csr(src, indptr)[1], nt.scatter_max(src, rows, 1)[1][:, :3])


@on_each_device
@pytest.mark.parametrize("padding_idx", [None, -2])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("starts", [None, [0, 0, 5, 11]])
def test_embedding_bag(starts, mode, padding_idx, device):
    index = integers(5, *((12,) if starts else (4, 3)), device=device)
    offsets = starts and torch.tensor(starts, device=device)
    table, weights = numbers(5, 6, device=device), numbers(*index.shape, device=device)
    options = {"mode": mode, "padding_idx": padding_idx}
    inputs = [table]
    if mode == "sum":
        inputs.append(options.setdefault("per_sample_weights", weights))
    outs = [each.embedding_bag(index, table, offsets, **options) for each in (nt, F)]
    torch.testing.assert_close(
        *[(out, torch.autograd.grad(out.sin().sum(), inputs)) for out in outs]
    )


@on_each_device
def test_moe_combine(device):
    positions = integers(11, 6, 2, device=device) - 1
    expect_alike(
        lambda rows, gates: nt.moe_combine(rows, positions, gates, drops=True),
        lambda rows, gates: (rows[positions] * (gates * (positions >= 0))[..., None]).sum(1),
        numbers(10, 7, device=device),
        numbers(6, 2, device=device, seed=1),
    )


@on_each_device
@each_reduction
@pytest.mark.parametrize("reused", [True, False])
@pytest.mark.parametrize("weighted", [(), (40,), (40, 2)])
def test_aggregate(weighted, reused, reduce, device):
    pairs = torch.randperm(9 * 12, generator=draw(0))[:40].to(
        device
    )  # distinct, so there is no tie
    edges = torch.stack([pairs % 9, pairs // 9])
    graph = nt.Graph(edges, (9, 14), reused=reused)

    def plain(x, weight=None):
        messages = x[edges[0]] * (1 if weight is None else weight.view(40, -1, 1))
        return plain_scatter(messages, edges[1, :, None, None], 0, 14, reduce)

    inputs = [numbers(9, 2, 35, device=device)]
    inputs += [numbers(*weighted, device=device, seed=1)] * bool(weighted)
    expect_alike(lambda x, weight=None: nt.aggregate(x, graph, weight, reduce), plain, *inputs)


@on_each_device
@each_reduction
def test_no_edges_give_zeros(reduce, device):
    x, weight = numbers(3, 2, device=device), numbers(0, device=device)
    out = nt.aggregate(x, nt.Graph(integers(3, 2, 0, device=device), 3), weight, reduce)
    assert not out.any()
    assert not torch.autograd.grad(out.sum(), [x, weight])[0].any()


def test_an_f16_mean_counts_past_the_range_of_f16():
    src, index = torch.full((1 << 17,), 0.125).half().requires_grad_(), torch.zeros(1 << 17).long()
    for mean in [
        nt.scatter_mean(src, index),
        nt.scatter_mean(src, index, out=src.new_zeros(1)),
        nt.segment_csr(src, torch.tensor([0, 1 << 17]), reduce="mean"),
    ]:
        assert mean.item() == 0.125
        assert torch.autograd.grad(mean * 1024, src)[0].unique().item() == 1 / 128


@each_reduction
def test_a_checkpoint_gives_the_same_gradients(reduce):
    inputs = numbers(9, 4, device="cpu"), numbers(30, device="cpu")
    graph = nt.Graph(integers(9, 2, 30, device="cpu"), 9)

    def step(x, weight):
        return nt.aggregate(x, graph, weight, reduce).square().sum()

    losses = step(*inputs), checkpoint(step, *inputs, use_reentrant=False)
    assert all(map(same_bits, *(torch.autograd.grad(loss, inputs) for loss in losses)))


def test_a_tangent_is_refused_and_not_dropped():
    x, index = torch.ones(3, 2), torch.tensor([[0, 2, 2]])
    for function in lambda x: nt.scatter(x, index[0], 0), lambda x: nt.moe_combine(x, index):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.func.jvp(function, (x,), (x,))


def everything(x, weight, edges):
    graph, bags = nt.Graph(edges, x.shape[0]), edges[0].view(-1, 4)
    rows = [nt.aggregate(x, graph, weight, reduce) for reduce in ("sum", "mean", "max")]
    x = x.flatten(1)
    rows += [nt.scatter_max(weight, edges[1], 0, dim_size=9)[0], nt.embedding_bag(bags, x)]
    rows += [
        nt.segment_csr(weight, graph.groups[0]),
        nt.moe_combine(x, bags, weight[:, 0].view(-1, 4)),
    ]
    return rows


def results_and_gradients(function, device, dtype=torch.float32):
    """Each gradient by itself, since how they are added up is PyTorch's affair."""
    x = numbers(50, 2, 40, device=device).detach().to(dtype).requires_grad_()
    weight = numbers(4000, 2, device=device).detach().float().requires_grad_()
    outs = function(x, weight, integers(9, 2, 4000, device=device))
    return [each.clone() for each in (*outs, *torch.autograd.grad(outs[0], [x, weight], outs[0]))]


@needs_cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_the_gpu_gives_the_cpus_bits(dtype):
    both = [results_and_gradients(everything, device, dtype) for device in ("cpu", "cuda")]
    assert all(map(same_bits, *both))


@on_each_device
def test_everything_compiles_whole(device):
    want = results_and_gradients(everything, device)
    torch._dynamo.utils.counters.clear()
    compiled = torch.compile(everything, fullgraph=True, mode="reduce-overhead")
    for _ in range(3):  # a warm-up, a capture and a replay
        assert all(map(torch.equal, results_and_gradients(compiled, device), want))
    assert device == "cpu" or not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@on_each_device
def test_the_operators_pass_opcheck(device):
    ops, x, weight = torch.ops.ndmove, numbers(6, 2, 3, device=device), numbers(8, 2, device=device)
    to, of = edges = integers(6, 2, 8, device=device)
    groups, offsets = nt.Graph(edges.flip(0), 6).groups, torch.tensor([0, 2, 6], device=device)
    for op, arguments in [
        (ops.group, (to, of, 6)),
        (ops.index_dot, (x, numbers(6, 2, 3, device=device, seed=1), to, of)),
        (ops.gather, (x, to.view(8, 1, 1), 0, False)),
        *[(ops.scatter, (weight, to.view(8, 1), 0, 6, r, False)) for r in ("mean", "prod", "max")],
        (ops.move, (x, weight, 6, "mean", to, of, None, groups, False)),
        (ops.move, (x, weight, 6, "max", to, of, None, [], False)),
        (ops.move, (x, weight, 4, "sum", None, of, None, [], False)),
        (ops.move, (x, None, 2, "sum", None, None, offsets, [], False)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


BAD_INDICES = [
    lambda x, i: nt.scatter(x[:2], i, 0, dim_size=3),
    lambda x, i: nt.scatter_max(x[:2], i, 0, dim_size=3),
    lambda x, i: nt.segment_csr(x, i + 1),
    lambda x, i: nt.segment_csr(x, torch.stack([i, i + 1, i])),
    lambda x, i: nt.embedding_bag(i[None], x, padding_idx=1),
    lambda x, i: nt.moe_combine(x, -i[None]),
    lambda x, i: nt.Graph(torch.stack([i, i * 0]), 3),
    lambda x, i: nt.aggregate(x, nt.Graph(torch.stack([i, i * 0]), 3, reused=False)),
]


@on_each_device
@pytest.mark.parametrize("call", BAD_INDICES)
def test_a_bad_index_is_raised(call, device):
    def call_and_wait():
        call(torch.ones(3, 3, device=device), torch.tensor([0, 3], device=device))
        nt.sync()

    with pytest.raises(nt.BadIndexError):
        call_and_wait()


def test_bad_arguments_are_named():
    x, index = torch.ones(3, 2), torch.tensor([0, 1])
    graph = nt.Graph(index.expand(2, 2), 3)
    for words, call in {
        "reduce is 'amax'": lambda: nt.aggregate(x, graph, reduce="amax"),
        "3 sources": lambda: nt.aggregate(x[:2], graph),
        r"must have \(2,\) or \(2, 2\)": lambda: nt.aggregate(x, graph, x),
        r"not \(2, edges\)": lambda: nt.Graph(x.long(), 3),
        "does not broadcast": lambda: nt.scatter(x, index, 0),
        "matrix of bags": lambda: nt.embedding_bag(index, x),
    }.items():
        with pytest.raises(ValueError, match=words):
            call()
