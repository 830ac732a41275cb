"""The scaled casts: one call of ndmove beside PyTorch's formulas for the same bits."""

import functools
import importlib
import math
from typing import Any

import ndmove
from sidebyside import tensors

OPS = ("quantize", "dequantize")
DTYPES = tensors.DTYPES | {
    "i8": "int8", "u8": "uint8", "f8e8m0": "float8_e8m0fnu", "f4e2m1x2": "float4_e2m1fn_x2",
}  # fmt: skip
# PyTorch has no arithmetic in these, so its formulas take them as bytes.
AS_BYTES = ("f8e8m0", "f4e2m1x2")
LARGEST = {"f8e4m3": 448.0, "i8": 127.0, "f4e2m1x2": 6.0}
FP4 = [sign * size for sign in (1, -1) for size in (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)]


class Scaled:
    """A case's tensors, and two functions that each write its result into `outputs`."""

    def __init__(self, case: dict[str, Any], on_gpu: bool) -> None:
        self.torch = importlib.import_module("torch")
        self.case, self.on_gpu, self.device = case, on_gpu, "cuda" if on_gpu else "cpu"
        quantizes = case["op"] == "quantize"
        self.code = case["to" if quantizes else "from"]
        self.place()
        self.zero = 255 * self.torch.rand_like(self.scales) if case["zero"] else None
        self.tensor_scale: Any = (
            self.values.abs().amax().float() / (6 * 448) if case["tensor_scale"] else None
        )
        # A GPU would divide by a Python number through its reciprocal, which changes bits.
        self.largest = self.torch.tensor(LARGEST.get(self.code, 0.0), device=self.device)
        self.pairs = self.torch.tensor([(x, y) for y in FP4 for x in FP4], device=self.device)

        codes = self.codes.view(getattr(self.torch, DTYPES[self.code]))
        scales = self.scales.view(getattr(self.torch, DTYPES[case["scales"]]))
        options: dict[str, Any] = {"tensor_scale": self.tensor_scale, "asynchronous": on_gpu}
        rules = {"rule": case["rule"], "apply": case["apply"]}
        self.ours = functools.partial(
            ndmove.quantize, codes, scales, self.values, self.block, **rules, **options
        )
        self.theirs, self.outputs = self.quantize, [self.codes, self.scales]
        if not quantizes:
            if not case["zero"]:  # an image keeps its random bytes and scales
                self.ours()
            self.ours = functools.partial(
                ndmove.dequantize, self.values, codes, scales, self.block, zero=self.zero, **options
            )
            self.theirs, self.outputs = self.dequantize, [self.values]

    def place(self) -> None:
        case = self.case
        is_source = case["view_of"] == "src"
        viewed = self.random(case["shape"], case["from" if is_source else "to"])
        viewed = viewed.permute(case["axes"]) if case["axes"] else viewed
        other = self.random(
            case["values_shape"] or viewed.shape, case["to" if is_source else "from"]
        )
        views_values = is_source == (case["op"] == "quantize")
        self.values, self.codes = (viewed, other) if views_values else (other, viewed)
        sizes = list(zip(self.values.shape, case["block"], strict=True))
        self.block = tuple(extent if block < 0 else block for extent, block in sizes)
        grid = [1 if block < 0 else -(-extent // block) for extent, block in sizes]
        self.scales = self.random(grid, case["scales"])

    def random(self, shape: list[int], dtype: str) -> Any:
        torch, count = self.torch, math.prod(shape)
        period = torch.randn(min(count, 1_000_003), device=self.device)
        if dtype in ("u8", *AS_BYTES):
            period = torch.randint_like(period, 256, dtype=torch.uint8)
        else:
            period = period.to(getattr(torch, DTYPES[dtype]))
        return period.repeat(-(-count // len(period)))[:count].view(shape)

    def in_blocks(self, x: Any) -> Any:
        """Each axis as two: which block, and where in it. Zeros fill the short blocks."""
        lacking = [-x.shape[k] % self.block[k] for k in range(x.dim())]
        if any(lacking):
            x = self.torch.nn.functional.pad(x, [n for each in lacking[::-1] for n in (0, each)])
        return x.view([n for k, size in enumerate(self.block) for n in (x.shape[k] // size, size)])

    def joined(self, x: Any) -> Any:
        x = x.reshape([x.shape[2 * k] * size for k, size in enumerate(self.block)])
        return x if x.shape == self.values.shape else x[tuple(map(slice, self.values.shape))]

    def as_floats(self, scales: Any) -> Any:
        """Shaped to broadcast over the blocks."""
        scales = scales.view([n for extent in self.scales.shape for n in (extent, 1)])
        if self.case["scales"] == "f8e8m0":
            return (scales.int() << 23).view(self.torch.float32)
        return scales.float()

    def scales_for(self, amax: Any) -> Any:
        torch = self.torch
        if self.case["rule"] == "floor":
            exponent = (amax.view(torch.int32) >> 23) - int(math.log2(LARGEST[self.code]))
            return exponent.clamp(min=0).to(torch.uint8)
        scales, limits = amax / self.largest, torch.finfo(self.scales.dtype)
        if self.tensor_scale is not None:
            scales = scales / self.tensor_scale
        return scales.clamp(limits.tiny, limits.max).to(self.scales.dtype)

    def packed(self, x: Any) -> Any:
        """fp4's values lie 0.5 apart up to 2, then 1 apart up to 4, and then 2 apart."""
        size, byte = x.abs(), self.torch.uint8
        codes = (2 * size).round_().minimum(size.round().add_(2))
        codes = codes.minimum((size / 2).round_().add_(4)).to(byte) | x.signbit().to(byte) << 3
        return codes[..., ::2] | codes[..., 1::2] << 4

    def quantize(self) -> None:
        x = self.in_blocks(self.values)
        scales = self.scales_for(x.abs().amax(list(range(1, x.dim(), 2))).float())
        s, most = self.as_floats(scales), LARGEST[self.code]
        x = x * (1 / self.tensor_scale / s) if self.case["apply"] == "reciprocal" else x / s
        x = self.joined(x.clamp_(-most, most))
        if self.code == "f4e2m1x2":
            x = self.packed(x)
        self.codes.copy_(x.round_() if self.code == "i8" else x)
        self.scales.copy_(scales)

    def dequantize(self) -> None:
        is_packed, s = self.code == "f4e2m1x2", self.as_floats(self.scales)
        x = self.pairs[self.codes.int()].flatten(-2) if is_packed else self.codes.float()
        x = self.in_blocks(x)
        if self.zero is not None:
            x.sub_(self.as_floats(self.zero))
        x.mul_(s if self.tensor_scale is None else s * self.tensor_scale)
        self.values.copy_(self.joined(x))

    def is_right(self) -> bool:
        integers = {1: self.torch.int8, 2: self.torch.int16, 4: self.torch.int32}
        bits = [each.view(integers[each.element_size()]) for each in self.outputs]
        self.theirs()
        theirs = [each.clone() for each in bits]
        for each in bits:  # so that an element that is not written shows
            each.bitwise_not_()
        self.ours()
        ndmove.sync()
        return all(ours.equal(want) for ours, want in zip(bits, theirs, strict=True))
