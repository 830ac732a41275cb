"""The scaled casts of ndmove.torch."""

import numpy as np
import pytest
from torch_support import draw, needs_cuda, on_each_device, same_bits, torch

import ndmove
import ndmove.torch as nt

RECIPES = "fp8_per_tensor fp8_per_token fp8_1x128 fp8_128x128 int8_per_token mxfp8 mxfp4 nvfp4"


def numbers(*shape, seed=0):
    return torch.randn(shape, generator=draw(seed)).bfloat16()


@on_each_device
@pytest.mark.parametrize("shape", [(3, 130, 200), (0, 32), (2, 0)], ids=str)
@pytest.mark.parametrize("name", RECIPES.split())
def test_a_recipe_gives_the_base_modules_results(name, shape, device):
    x, recipe = numbers(*shape), ndmove.recipe(name, shape)
    codes = torch.from_dlpack(ndmove.empty(recipe.codes_shape, recipe.codes_dtype, device="cpu"))
    scales = torch.from_dlpack(ndmove.empty(recipe.scales_shape, recipe.scales_dtype, device="cpu"))
    outer, values = torch.empty(()) if name == "nvfp4" else None, torch.empty(shape)
    if outer is not None:
        ndmove.tensor_scale(outer, x)
    ndmove.quantize(codes, scales, x, name, tensor_scale=outer)
    ndmove.dequantize(values, codes, scales, name, tensor_scale=outer)
    got = nt.quantize(x.to(device), name)
    for mine, want in (got.codes, codes), (got.scales, scales), (nt.dequantize(*got), values):
        assert (mine.shape, mine.dtype, mine.device.type) == (want.shape, want.dtype, device)
        assert mine.numel() == 0 or same_bits(mine, want)


@on_each_device
def test_parameters_may_be_explicit(device):
    x = torch.tensor([[1.0, -254], [0, 0]], device=device)
    got = nt.quantize(x, (1, None), dtype=torch.int8, scales_dtype=torch.half, least=127)
    assert (got.codes.tolist(), got.scales.tolist()) == ([[0, -127], [0, 0]], [[2], [1]])
    assert got.scales.dtype == torch.half
    got = nt.quantize(x, (-1, -1), dtype=torch.uint8, scales=0.5, tensor_scale=4, zero=128)
    assert got.codes.tolist() == [[128, 1], [128, 128]]
    assert nt.dequantize(*got).tolist() == [[0, -254], [0, 0]]


@on_each_device
def test_a_result_may_be_transposed(device):
    got = nt.quantize(numbers(200, 300).to(device), "fp8_128x128")
    transposed = torch.empty(300, 200, dtype=torch.bfloat16, device=device)
    assert nt.dequantize(*got, out=transposed.T).data_ptr() == transposed.data_ptr()
    assert same_bits(transposed, nt.dequantize(*got, dtype=torch.bfloat16).T)
    assert transposed._version == 1


def everything(x):
    results = []
    for name in "fp8_1x128", "mxfp8", "mxfp4", "nvfp4":
        got = nt.quantize(x * 2, name)
        results += got.codes, got.scales, nt.tile_scales(got.scales), nt.dequantize(*got) + 1
    got = nt.quantize(x, (None, None), dtype=torch.uint8, scales=0.1, zero=128)
    transposed = x.new_empty(x.shape[::-1])
    nt.dequantize(*got, out=transposed.T)
    return [*results, transposed]


@on_each_device
@pytest.mark.parametrize("dynamic", [False, True])
def test_everything_compiles_whole(dynamic, device):
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    compiled = torch.compile(everything, fullgraph=True, dynamic=dynamic, mode="reduce-overhead")
    for seed in range(3):  # a warm-up, a capture and a replay
        x = numbers(130, 160, seed=seed)
        assert all(map(same_bits, compiled(x.to(device)), everything(x)))
    assert device == "cpu" or not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@needs_cuda
def test_everything_is_captured():
    x, graph = numbers(130, 160).cuda(), torch.cuda.CUDAGraph()
    everything(x)
    with torch.cuda.graph(graph):
        got = everything(x)
    x.copy_(numbers(130, 160, seed=1))
    graph.replay()
    assert all(map(same_bits, got, everything(x.cpu())))


@on_each_device
def test_the_operators_pass_opcheck(device):
    ops, x = torch.ops.ndmove, numbers(5, 40).to(device)
    codes, scales, *_ = nt.quantize(x, "int8_per_token")
    zero, inputs = torch.tensor(3, device=device), (codes, codes.dtype, scales, scales.dtype)
    for op, arguments in [
        (ops.quantize, (x, "int8_per_token", [], None, None, None, None, 0.0, None, None, None)),
        (
            ops.quantize,
            (x, None, [1, -1], torch.int8, None, "given", None, 0.0, scales, None, zero),
        ),
        (ops.dequantize, (torch.zeros_like(x), *inputs, None, [1, -1], scales[0], zero)),
        (ops.tensor_scale, (x,)),
        (ops.tile_scales, (scales,)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_no_gradient_is_lost_in_silence():
    x, scale = numbers(2, 32).requires_grad_(), torch.ones(1, 1, requires_grad=True)
    codes = nt.quantize(x.detach(), (-1, -1)).codes
    for call in (
        lambda: nt.quantize(x, "int8_per_token").scales,
        lambda: nt.quantize(x.detach(), (-1, -1), scales=scale).codes,
        lambda: nt.dequantize(codes, scale, (-1, -1)),
        lambda: nt.dequantize(codes, 1, (-1, -1), out=x * 2),
        lambda: nt.tile_scales(scale),
    ):
        with pytest.raises(RuntimeError, match="has no gradient"):
            call()
        with torch.no_grad():
            assert not call().requires_grad
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        nt.quantize(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()), "mxfp8")


def test_bad_arguments_are_named():
    x = numbers(2, 32)
    got = nt.quantize(x, "nvfp4")
    for words, call in {
        "x has 2 axes": lambda: nt.quantize(x, [32]),
        "positive extent": lambda: nt.quantize(x, [1, 0]),
        "no recipe": lambda: nt.quantize(x, "fp9"),
        "even extent": lambda: nt.quantize(x[:, 1:], "mxfp4"),
        "rule is 'given'": lambda: nt.quantize(x, "mxfp8", rule="given"),
        "rule is 'ceil'": lambda: nt.quantize(x, "fp8_per_tensor", rule="ceil", scales=1),
        "needs the tensor_scale": lambda: nt.dequantize(*got[:3]),
        "must be a matrix": lambda: nt.tile_scales(x[0]),
        "the recipe 'mxfp8' has f8e4m3": lambda: nt.quantize(x, "mxfp8", dtype=torch.int8),
        "but out has": lambda: nt.dequantize(*got, dtype=torch.half, out=x),
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            call()


def test_numbers_take_the_dtypes_asked_for():
    x = torch.ones(4)
    got = nt.quantize(
        x, (-1,), dtype=torch.int8, scales=0.1, scales_dtype=torch.float16, zero=np.int64(3)
    )
    assert got.scales.dtype == torch.float16
    assert got.codes.tolist() == [13] * 4


@pytest.mark.parametrize(
    ("x", "block", "keywords", "words"),
    [
        (torch.ones(4), "fp8_128x128", {}, r"shape \(4\)"),
        (torch.ones(4), 128, {}, "an extent for each axis"),
        (np.ones(4), (4,), {}, "x is a ndarray"),
        (torch.ones(4), (4,), {"scales": [0.1]}, "scales is a list"),
        (torch.ones(4), (4,), {"scales": torch.ones(1), "scales_dtype": torch.half}, "scales has"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(x, block, keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        nt.quantize(x, block, **keywords)
