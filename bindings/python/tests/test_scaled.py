"""The arguments of scaled casts, and their dtypes. test_scaled_peers.py has the arithmetic."""

import ml_dtypes
import numpy as np
import pytest
from torch_support import draw, needs_cuda, on_each_device, same_bits, torch

import ndmove
from ndmove import Bits

E8M0, FP4, FP8 = torch.float8_e8m0fnu, torch.float4_e2m1fn_x2, torch.float8_e4m3fn
# For values of 3 x 130 x 200.
RECIPES = {
    "fp8_per_tensor": ((-1, -1, -1), "divide", "divide", "f8e4m3", 200, "f32", (1, 1, 1)),
    "fp8_per_token": ((1, 1, -1), "divide", "divide", "f8e4m3", 200, "f32", (3, 130, 1)),
    "fp8_1x128": ((1, 1, 128), "divide", "divide", "f8e4m3", 200, "f32", (3, 130, 2)),
    "fp8_128x128": ((1, 128, 128), "divide", "divide", "f8e4m3", 200, "f32", (3, 2, 2)),
    "int8_per_token": ((1, 1, -1), "divide", "divide", "i8", 200, "f32", (3, 130, 1)),
    "mxfp8": ((1, 1, 32), "floor", "divide", "f8e4m3", 200, "f8e8m0", (3, 130, 7)),
    "mxfp4": ((1, 1, 32), "floor", "divide", "f4e2m1x2", 100, "f8e8m0", (3, 130, 7)),
    "nvfp4": ((1, 1, 16), "divide", "reciprocal", "f4e2m1x2", 100, "f8e4m3", (3, 130, 13)),
}


def round_trip(x, name, block, **keywords):
    recipe = ndmove.recipe(name, x.shape)
    codes = ndmove.empty(recipe.codes_shape, recipe.codes_dtype, device=x.device)
    scales = ndmove.empty(recipe.scales_shape, recipe.scales_dtype, device=x.device)
    back, outer = torch.empty_like(x), 0.5 if name == "nvfp4" else None
    ndmove.quantize(codes, scales, x, block, tensor_scale=outer, **keywords)
    ndmove.dequantize(back, codes, scales, block, tensor_scale=outer)
    return torch.from_dlpack(codes), torch.from_dlpack(scales), back


@on_each_device
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_stands_for_its_parameters(name, device):
    block, rule, apply, codes_dtype, columns, *scales = RECIPES[name]
    x = torch.randn(3, 130, 200, generator=draw(0))
    recipe = block, rule, apply, codes_dtype, (3, 130, columns), *scales
    assert ndmove.recipe(name, x.shape) == recipe
    want = round_trip(x, name, block, rule=rule, apply=apply)
    assert all(map(same_bits, round_trip(x.to(device), name, name), want))


def test_keywords_override_a_recipe():
    x = torch.randn(64, 256, generator=draw(0))
    got = round_trip(x, "mxfp8", "mxfp8", rule="ceil", least=3)
    assert all(map(same_bits, got, round_trip(x, "mxfp8", (1, 32), rule="ceil", least=3)))
    assert not same_bits(got[1], round_trip(x, "mxfp8", "mxfp8", least=3)[1])
    assert not same_bits(got[1], round_trip(x, "mxfp8", "mxfp8", rule="ceil")[1])


@pytest.mark.parametrize(
    ("apply", "code"), [(None, 0x07), ("reciprocal", 0x07), ("divide", 0x06)], ids=str
)
def test_apply_overrides_a_recipe(apply, code):
    scales = np.arange(8, 127, dtype="u1").view(ml_dtypes.float8_e4m3fn)
    ties = scales.astype("f4") * 5  # between the codes 4 and 6
    k = np.flatnonzero(ties * (1 / scales.astype("f4")) > 5)[0]
    codes = np.zeros(1, "u1")
    operands = Bits(codes, "f4e2m1x2"), scales[k, None], [ties[k], 0], "nvfp4"
    ndmove.quantize(*operands, rule="given", apply=apply, tensor_scale=1)
    assert codes[0] == code


@on_each_device
@pytest.mark.parametrize("block", [(1, -1), [1, None], (np.int64(1), 2), np.array([1, 9])], ids=str)
def test_scales_and_zeros_may_be_numbers_and_lists(block, device):
    codes, back = torch.empty(2, 2, dtype=torch.uint8, device=device), np.zeros((2, 2))
    parts = {"zero": [10, 20], "tensor_scale": 2}
    ndmove.quantize(codes, [0.5, 0.25], [[1, 2], [3, -4]], block, rule="given", **parts)
    assert codes.tolist() == [[11, 12], [26, 12]]
    ndmove.dequantize(back, codes, (0.5, 0.25), block, **parts)
    assert back.tolist() == [[1, 2], [3, -4]]
    ndmove.dequantize(back, codes, np.float64(0.1), (None, None), zero=0.5, tensor_scale=[3.0])
    want = (np.float32(codes.tolist()) - np.float32(0.5)) * (np.float32(0.1) * np.float32(3))
    assert back.tolist() == want.tolist()


def test_a_number_is_rounded_whatever_the_threads_mode():
    tiny, got = np.float32(1e-40), np.zeros(1, "f4")
    torch.set_flush_denormal(True)
    try:
        ndmove.dequantize(got, [1], 1e-40, -1)
    finally:
        torch.set_flush_denormal(False)
    assert got.tobytes() == tiny.tobytes()


@on_each_device
def test_both_outputs_advance_their_versions(device):
    x, g = torch.tensor([1344.0, -2688], device=device), torch.empty((), device=device)
    codes, scales = torch.empty(2, dtype=FP8, device=device), torch.empty(1, device=device)
    ndmove.tensor_scale(g, x)
    ndmove.quantize(codes, scales, x, [2])
    assert (g.item(), scales.item(), codes.float().tolist()) == (1, 6, [224, -448])
    ndmove.quantize(codes, scales, x, [2], rule="given")
    assert (g._version, scales._version, codes._version) == (1, 1, 2)


def test_saturate_holds_the_last_cast():
    half = np.zeros(1, "f2")
    ndmove.dequantize(half, [100], 1e3, 1)
    assert half[0] == np.inf
    ndmove.dequantize(half, [100], 1e3, 1, saturate=True)
    assert half[0] == 65504


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"block": (4,)}, ValueError, "src has 2 axes"),
        ({"block": 4}, ValueError, "src has 2 axes"),
        ({"block": (1, 0)}, ValueError, "must be positive"),
        ({"block": (1, 2.0)}, TypeError, "integer"),
        ({"block": (1, 2)}, ValueError, r"scales has shape \(2, 1\)"),
        ({"block": "fp9"}, ValueError, "no recipe.*nvfp4"),
        ({"block": "mxfp8"}, TypeError, "dst has dtype i8, but the recipe 'mxfp8' has f8e4m3"),
        ({"block": "int8_per_token", "scales": np.zeros(2, "f8")}, TypeError, "scales has dtype"),
        ({"rule": "round"}, ValueError, "rule is 'round'"),
        ({"apply": "multiply"}, ValueError, "apply is 'multiply'"),
        ({"least": -1}, ValueError, "least"),
        ({"least": 1e39}, ValueError, "least"),
        ({"least": "1"}, TypeError, "real number"),
        ({"scales": 0.5}, TypeError, "rule='given'"),
        ({"scales": 1j, "rule": "given"}, TypeError, "scales has dtype c128"),
        ({"scales": np.ones(2), "rule": "given"}, TypeError, "scales has dtype f64"),
        ({"scales": torch.empty(2, dtype=E8M0)}, TypeError, "floor or ceil"),
        ({"zero": 1}, ValueError, "given scales"),
        ({"zero": 0.5, "rule": "given"}, TypeError, "must be an integer"),
        ({"tensor_scale": [1, 2]}, ValueError, "one element"),
        ({"src": np.ones((2, 4), complex)}, TypeError, "must be real"),
        ({"src": torch.ones(2, 4, requires_grad=True)}, BufferError, "requires grad"),
        ({"dst": torch.empty(2, 1, dtype=FP4), "src": np.ones((2, 3))}, ValueError, "even extent"),
        ({"dst": np.zeros((2, 2), ml_dtypes.float4_e2m1fn)}, TypeError, "float4_e2m1fn"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(changes, error, words):
    codes, scales = np.zeros((2, 4), "i1"), np.zeros((2, 1), "f4")
    arguments = {"dst": codes, "scales": scales, "src": np.ones((2, 4)), "block": (1, 4)}
    with pytest.raises(error, match=words):
        ndmove.quantize(**arguments | changes)
    assert not codes.any()
    assert not scales.any()


def tiled(matrix):
    rows, columns = matrix.shape
    r, c = np.indices(matrix.shape)
    across = -(-columns // 4)
    buffer = np.zeros(-(-rows // 128) * across * 512, matrix.dtype)
    buffer[(r // 128 * across + c // 4) * 512 + r % 32 * 16 + r % 128 // 32 * 4 + c % 4] = matrix
    return buffer


@on_each_device
@pytest.mark.parametrize("dtype", [E8M0, torch.float32], ids=str)
def test_scales_are_tiled_and_padded(dtype, device):
    bits = torch.uint8 if dtype == E8M0 else torch.int32
    table = torch.randint(1, 256, (9, 600), generator=draw(0), dtype=bits).T[::2]
    for rows in 0, 1, 32, 33, 97, 128, 130, 256, 300:
        for columns in 0, 1, 4, 7, 9:
            want = tiled(table[:rows, :columns].numpy())
            got = torch.full((want.size + 2,), 7, dtype=bits, device=device)
            ndmove.tile_scales(got[1:-1].view(dtype), table.to(device).view(dtype)[:rows, :columns])
            assert got.tolist() == [7, *want, 7], (rows, columns)


def test_scales_may_be_tiled_in_place():
    buffer = np.arange(1024.0)
    want = tiled(buffer[:650].reshape(130, 5)[:, :3])
    ndmove.tile_scales(buffer, buffer[:650].reshape(130, 5)[:, :3])
    assert buffer.tolist() == want.tolist()


@pytest.mark.parametrize(
    ("scales", "error", "words"),
    [
        (np.ones(3), ValueError, "must be a matrix"),
        (np.ones((3, 5), "u1"), ValueError, "1024"),
        (Bits(np.ones((3, 3), "u1"), "f8e8m0"), TypeError, "scales has f8e8m0"),
    ],
)
def test_a_bad_tiling_writes_nothing(scales, error, words):
    buffer = np.full(512, 7, "u1")
    with pytest.raises(error, match=words):
        ndmove.tile_scales(buffer, scales)
    assert (buffer == 7).all()


@on_each_device
@pytest.mark.parametrize(("dtype", "name"), [(E8M0, "f8e8m0"), (FP4, "f4e2m1x2")], ids=str)
def test_the_storage_dtypes_go_to_and_from_pytorch(dtype, name, device):
    src = torch.arange(24, dtype=torch.uint8).view(4, 6)
    tensor = ndmove.to_device(src.view(dtype).T, device=device)
    assert (tensor.dtype, tensor.shape) == (name, (6, 4))
    assert ndmove.empty(1, dtype).dtype == name
    back = torch.from_dlpack(tensor)
    assert (back.dtype, back.view(torch.uint8).tolist()) == (dtype, src.T.tolist())
    assert np.asarray(ndmove.to_host(Bits(tensor, "u8"))).tolist() == src.T.tolist()
    for other in src.T, [1, 2, 3, 4], 2**70, 1.0:
        with pytest.raises((TypeError, OverflowError)):
            ndmove.copy(tensor, other)
    assert back.view(torch.uint8).tolist() == src.T.tolist()


def test_e8m0_goes_to_and_from_ml_dtypes():
    scales, values = np.array([0.25, 8], ml_dtypes.float8_e8m0fnu), np.zeros(2)
    back = np.asarray(ndmove.to_host(scales))
    assert (back.dtype, back.tobytes()) == (scales.dtype, scales.tobytes())
    ndmove.dequantize(values, [3, 3], scales, 1)
    assert values.tolist() == [0.75, 24]


def test_ml_dtypes_fp4_is_one_value_to_a_byte():
    loose, values = np.array([0.5, -6], ml_dtypes.float4_e2m1fn), np.zeros(2)
    ndmove.dequantize(values, loose, 2, -1)
    assert values.tolist() == [1, -12]
    for mistake in (
        lambda: ndmove.empty(2, loose.dtype),
        lambda: ndmove.copy(ndmove.empty(2, "f4e2m1x2"), loose),
        lambda: ndmove.copy(loose, ndmove.empty(2, "f4e2m1x2")),
        lambda: Bits(loose, "f4e2m1x2"),
        lambda: np.asarray(ndmove.empty(2, "f4e2m1x2", device="cpu")),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_bytes_may_stand_for_the_storage_dtypes():
    codes, scales, back = np.zeros(2, "u1"), bytearray(1), np.zeros(4)
    operands = Bits(codes, "f4e2m1x2"), Bits(scales, "float8_e8m0fnu")
    ndmove.quantize(*operands, [2, -24, 0, 6], "mxfp4")
    assert (codes.tobytes(), scales) == (b"\xf1\x30", b"\x81")
    ndmove.dequantize(back, *operands, "mxfp4")
    assert back.tolist() == [2, -24, 0, 6]
    with pytest.raises(TypeError, match="src has dtype f64, whose size is not that of f8e8m0"):
        ndmove.to_host(Bits(back, "f8e8m0"))


@needs_cuda
def test_scaled_casts_are_captured():
    def work(x, **keywords):
        codes, scales = x.new_empty(130, 32, dtype=FP4), x.new_empty(130, 4, dtype=FP8)
        g, tiles, back = x.new_empty(()), x.new_empty(1024, dtype=FP8), torch.empty_like(x)
        ndmove.tensor_scale(g, x, **keywords)
        ndmove.quantize(codes, scales, x, "nvfp4", tensor_scale=g, **keywords)
        ndmove.tile_scales(tiles, scales, **keywords)
        ndmove.dequantize(back, codes, scales, "nvfp4", zero=1, tensor_scale=0.1, **keywords)
        return codes, scales, g, tiles, back

    x, graph = torch.zeros(130, 64, device="cuda"), torch.cuda.CUDAGraph()
    work(x)
    with torch.cuda.graph(graph):
        got = work(x, asynchronous=True)
    values = torch.randn(130, 64, generator=draw(0))
    x.copy_(values)
    graph.replay()
    assert all(map(same_bits, got, work(values)))


def test_nvfp4_needs_its_tensor_scale():
    x = torch.ones(2, 16)
    codes, scales, _ = round_trip(x, "nvfp4", "nvfp4")
    with pytest.raises(ValueError, match="needs a tensor_scale"):
        ndmove.quantize(codes, scales, x, "nvfp4")
    with pytest.raises(ValueError, match="needs a tensor_scale"):
        ndmove.dequantize(x, codes, scales, "nvfp4")


def test_a_recipe_takes_narrower_scales_and_no_plain_bytes():
    codes, values = torch.full((2, 2), 3.0).to(FP8), torch.empty(2, 2)
    ndmove.dequantize(values, codes, torch.tensor(0.5).bfloat16(), "fp8_128x128")
    assert values.tolist() == [[1.5, 1.5]] * 2
    with pytest.raises(TypeError, match="view it as that dtype"):
        ndmove.dequantize(values, codes.view(torch.uint8), 0.5, "fp8_128x128")


def test_tiling_never_casts_scales():
    with pytest.raises(TypeError, match="dst has dtype u8 and scales has f8e4m3"):
        ndmove.tile_scales(torch.empty(512, dtype=torch.uint8), torch.ones(2, 2).to(FP8))
