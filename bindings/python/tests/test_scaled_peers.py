"""Scaled casts, bit for bit beside other projects' code, which runs on the CPU."""

import importlib
import itertools

import ml_dtypes
import numpy as np
import pytest
from torch_support import draw, on_each_device, same_bits, torch

import ndmove
import ndmove.torch as nt

FP4, E4M3, E5M2 = torch.float4_e2m1fn_x2, torch.float8_e4m3fn, torch.float8_e5m2


def torchao(module):
    pytest.importorskip("torchao")
    return importlib.import_module(f"torchao.prototype.mx_formats.{module}")


def activations(spread):
    """Rows of many magnitudes. torchao differs from ndmove for tiny ones."""
    magnitudes = torch.logspace(-spread, spread, 300)[:, None]
    return (torch.randn(300, 1024, generator=draw(0)) * magnitudes).bfloat16()


@on_each_device
@pytest.mark.parametrize("dtype", [E4M3, E5M2, FP4], ids=str)
@pytest.mark.parametrize(("rule", "mode"), [("floor", "FLOOR"), ("ceil", "RCEIL")])
def test_mx_is_torchaos(rule, mode, dtype, device):
    mx, x = torchao("mx_tensor"), activations(6)
    scales, codes = mx.to_mx(x, dtype, 32, mx.ScaleCalculationMode[mode])
    if dtype == E5M2:
        got = nt.quantize(x.to(device), (1, 32), dtype=dtype, scales_dtype=scales.dtype, rule=rule)
    else:
        got = nt.quantize(x.to(device), "mxfp4" if dtype == FP4 else "mxfp8", rule=rule)
    assert same_bits(got.scales, scales)
    assert same_bits(got.codes, codes.view(dtype))
    assert same_bits(nt.dequantize(*got), mx.to_dtype(codes, scales, dtype, 32, torch.float32))


@on_each_device
@pytest.mark.parametrize("spread", [0, 3])
@pytest.mark.parametrize("has_tensor_scale", [False, True])
def test_nvfp4_is_torchaos(has_tensor_scale, spread, device):
    nv, x = torchao("nvfp4_tensor"), activations(spread)
    outer = nv.per_tensor_amax_to_scale(x.abs().max()) if has_tensor_scale else None
    scales, codes = nv.nvfp4_quantize(x, 16, outer)
    got = nt.quantize(x.to(device), "nvfp4", tensor_scale=None if has_tensor_scale else 1)
    assert got.tensor_scale.item() == (outer.item() if has_tensor_scale else 1)
    assert same_bits(got.scales, scales)
    assert same_bits(got.codes, codes.view(FP4))


@on_each_device
@pytest.mark.parametrize("shape", [(128, 4), (256, 32), (1, 1), (200, 7), (300, 64)], ids=str)
def test_the_tiled_layout_is_torchaos(shape, device):
    scales = torch.randint(1, 255, shape, generator=draw(0), dtype=torch.uint8)
    scales = scales.view(torch.float8_e8m0fnu)
    assert same_bits(nt.tile_scales(scales.to(device)), torchao("utils").to_blocked(scales))


def run_onnx(operator, inputs, **attributes):
    onnx = pytest.importorskip("onnx")
    reference = pytest.importorskip("onnx.reference")
    node = onnx.helper.make_node(operator, list(inputs), ["y"], **attributes)
    return reference.ReferenceEvaluator(node, opsets={"": 23}).run(None, inputs)[0]


# For values of 6 x 70 x 40: ONNX's attributes, its scales' shape, and our block.
GRANULARITIES = {
    "per tensor": ({}, (), (-1, -1, -1)),
    "per axis": ({"axis": 1}, (70,), (-1, 1, -1)),
    "per last axis": ({"axis": 2}, (40,), (-1, -1, 1)),
    "blocked": ({"axis": 1, "block_size": 16}, (6, 5, 40), (1, 16, 1)),
    "blocked last axis": ({"axis": 2, "block_size": 32}, (6, 70, 2), (1, 1, 32)),
}
CODES = {
    "i8": np.int8,
    "u8": np.uint8,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f4e2m1x2": ml_dtypes.float4_e2m1fn,
}


@on_each_device
@pytest.mark.parametrize(("name", "granularity"), list(itertools.product(CODES, GRANULARITIES)))
def test_given_scales_are_onnxs(name, granularity, device):
    onnx, rng = pytest.importorskip("onnx"), np.random.default_rng(0)
    (attributes, shape, block), dtype = GRANULARITIES[granularity], np.dtype(CODES[name])
    x = (rng.normal(size=(6, 70, 40)) * 10 ** rng.uniform(-3, 5, (6, 70, 1))).astype("f4")
    x[0] = rng.integers(-40, 40, (70, 40)) / 8  # ties, under the scales of 1/4
    scales = np.where(rng.random(shape) < 0.5, rng.uniform(0.01, 2, shape), 0.25).astype("f4")
    inputs, zero = {"scale": scales}, None
    if dtype.kind in "iu":
        zero = inputs["zero"] = np.asarray(rng.integers(256, size=shape)).astype(dtype)
    code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    want = run_onnx("QuantizeLinear", {"x": x, **inputs}, output_dtype=code, **attributes)
    values = run_onnx("DequantizeLinear", {"x": want, **inputs}, **attributes)
    want = want.view("u1")
    if name == "f4e2m1x2":
        want = want[..., ::2] | want[..., 1::2] << 4

    codes = ndmove.empty(want.shape, name, device=device)
    back = ndmove.empty(x.shape, "f32", device=device)
    ndmove.quantize(
        codes, scales, ndmove.to_device(x, device=device), block, rule="given", zero=zero
    )
    ndmove.dequantize(back, codes, scales, block, zero=zero)
    assert np.asarray(ndmove.to_host(ndmove.Bits(codes, "u8"))).tobytes() == want.tobytes()
    assert np.asarray(ndmove.to_host(back)).tobytes() == values.tobytes()


@on_each_device
def test_q8_0_is_read_in_place(device):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType.Q8_0
    stored = gguf.quants.quantize(activations(3).float().numpy(), kind)
    blocks = torch.from_numpy(stored).to(device).view(300, 32, 34)
    scales, codes = blocks[..., :2].view(torch.half), blocks[..., 2:].view(torch.int8)
    got = nt.dequantize(codes, scales, (1, 1, 32))
    assert same_bits(got, torch.from_numpy(gguf.quants.dequantize(stored, kind)))
