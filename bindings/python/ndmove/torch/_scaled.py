"""Scaled casts that allocate their results, and their operators. They have no gradients."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple, cast

import torch
from torch import Tensor

import ndmove
from ndmove._names import LONG_NAMES
from ndmove.torch._checks import check_device
from ndmove.torch._element_ops import run_without_tangents

Block = str | Sequence[int | None]

_WHOLE_AXIS = -1
_TWO_LEVELS = "nvfp4"  # the recipe with a tensor scale


class Quantized(NamedTuple):
    """The first arguments of `dequantize`, in its order."""

    codes: Tensor
    scales: Tensor
    block: Block
    tensor_scale: Tensor | None
    zero: Tensor | None


def _recipe(name: str, shape: Sequence[int]) -> ndmove.Recipe:
    """For its block and dtypes, which no symbolic extent can change."""
    return ndmove.recipe(name, [extent if isinstance(extent, int) else 0 for extent in shape])


def _count_blocks(shape: Sequence[int], block: Sequence[int]) -> list[int]:
    if len(block) != len(shape) or any(n < 1 and n != _WHOLE_AXIS for n in block):
        raise ValueError(
            f"block is {tuple(block)}, but x has {len(shape)} axes: give a positive extent or -1 "
            "for each, or a recipe's name"
        )
    return [
        1 if n == _WHOLE_AXIS else (extent + n - 1) // n
        for extent, n in zip(shape, block, strict=True)
    ]


def _quantize_results(
    x: Tensor,
    recipe: str | None,
    block: Sequence[int],
    dtype: torch.dtype | None,
    scales_dtype: torch.dtype | None,
    _rule: object,
    _apply: object,
    _least: object,
    scales: Tensor | None,
    *_: object,
) -> tuple[Tensor, Tensor]:
    if recipe is not None:
        found = _recipe(recipe, x.shape)
        block = found.block
        dtype = dtype or getattr(torch, LONG_NAMES[found.codes_dtype])
        scales_dtype = scales_dtype or getattr(torch, LONG_NAMES[found.scales_dtype])
    shape = list(x.shape)
    grid = _count_blocks(shape, block) if scales is None else [0]
    if dtype == torch.float4_e2m1fn_x2 and shape:
        shape[-1] //= 2
    return (
        x.new_empty(shape, dtype=dtype or torch.float8_e4m3fn),
        x.new_empty(grid, dtype=scales_dtype or torch.float32),
    )


@torch.library.custom_op("ndmove::quantize", mutates_args=())
def _quantize(
    x: Tensor,
    recipe: str | None,
    block: Sequence[int],
    dtype: torch.dtype | None,
    scales_dtype: torch.dtype | None,
    rule: str | None,
    apply: str | None,
    least: float,
    scales: Tensor | None,
    tensor_scale: Tensor | None,
    zero: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """The codes, and the scales unless they are given."""
    codes, computed = _quantize_results(
        x, recipe, block, dtype, scales_dtype, rule, apply, least, scales
    )
    run_without_tangents(
        ndmove.quantize,
        codes,
        computed if scales is None else scales,
        x,
        block if recipe is None else recipe,
        rule=rule,
        apply=apply,
        least=least,
        tensor_scale=tensor_scale,
        zero=zero,
    )
    return codes, computed


@torch.library.custom_op("ndmove::dequantize", mutates_args=("out",))
def _dequantize(
    out: Tensor,
    codes: Tensor,
    codes_dtype: torch.dtype,
    scales: Tensor,
    scales_dtype: torch.dtype,
    recipe: str | None,
    block: Sequence[int],
    tensor_scale: Tensor | None,
    zero: Tensor | None,
) -> None:
    """The inputs are read as the dtypes that follow them."""
    codes, scales = codes.view(codes_dtype), scales.view(scales_dtype)
    operands = out, codes, scales, block if recipe is None else recipe
    run_without_tangents(ndmove.dequantize, *operands, tensor_scale=tensor_scale, zero=zero)


def _tensor_scale_result(x: Tensor) -> Tensor:
    return x.new_empty((), dtype=torch.float32)


@torch.library.custom_op("ndmove::tensor_scale", mutates_args=())
def _tensor_scale(x: Tensor) -> Tensor:
    out = _tensor_scale_result(x)
    run_without_tangents(ndmove.tensor_scale, out, x)
    return out


def _tiles_result(scales: Tensor) -> Tensor:
    rows, columns = scales.shape
    return scales.new_empty((rows + 127) // 128 * ((columns + 3) // 4) * 512)


@torch.library.custom_op("ndmove::tile_scales", mutates_args=())
def _tile_scales(scales: Tensor) -> Tensor:
    out = _tiles_result(scales)
    run_without_tangents(ndmove.tile_scales, out, scales)
    return out


_quantize.register_fake(_quantize_results)
_tensor_scale.register_fake(_tensor_scale_result)
_tile_scales.register_fake(_tiles_result)


def _check_operand(name: str, tensor: Tensor, data: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}, but must be a torch.Tensor")
    check_device(name, tensor, data)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            f"{name} requires grad, but a scaled cast has no gradient: use torch.no_grad() or "
            "detach(), or give it one in a torch.autograd.Function"
        )


def _as_tensor(
    name: str, given: Tensor | float, data: Tensor, dtype: torch.dtype | None = None
) -> Tensor:
    if not isinstance(given, Real):
        _check_operand(name, cast(Tensor, given), data)
        return cast(Tensor, given)
    if name == "zero" and isinstance(given, Integral):
        return data.new_full((), int(given), dtype=torch.int64)
    return data.new_full((), float(given), dtype=dtype or torch.float32)


def _as_optional(name: str, given: Tensor | float | None, data: Tensor) -> Tensor | None:
    return None if given is None else _as_tensor(name, given, data)


def _disguised(tensor: Tensor) -> tuple[Tensor, torch.dtype]:
    """Inductor fails on an operator that writes one argument and has e8m0 for another."""
    is_e8m0 = tensor.dtype == torch.float8_e8m0fnu
    return tensor.view(torch.uint8) if is_e8m0 else tensor, tensor.dtype


def _split(block: Block) -> tuple[str | None, list[int]]:
    """An operator's argument has only one type."""
    if isinstance(block, str):
        return block, []
    extents: Sequence[int | None] = block
    if not isinstance(block, Sequence):
        raise TypeError(f"block is {block!r}: give an extent for each axis, or a recipe's name")
    return None, [_WHOLE_AXIS if extent is None else extent for extent in extents]


def quantize(
    x: Tensor,
    block: Block,
    *,
    dtype: torch.dtype | None = None,
    scales_dtype: torch.dtype | None = None,
    rule: str | None = None,
    apply: str | None = None,
    least: float = 0.0,
    scales: Tensor | float | None = None,
    tensor_scale: Tensor | float | None = None,
    zero: Tensor | int | None = None,
) -> Quantized:
    """The codes of `x` and a scale for each block. `dequantize(*result)` is the way back.

    `block` is a recipe's name, or an extent for each axis. Without a recipe, the codes are
    float8_e4m3fn and the scales float32, unless `dtype` and `scales_dtype` say otherwise. The
    scales are computed unless they are given, and for "nvfp4" so is the tensor scale.
    """
    _check_operand("x", x, x)
    if rule is not None and (rule == "given") != (scales is not None):
        raise ValueError(f"rule is {rule!r}, but scales go with the rule 'given', and no other")
    given = None if scales is None else _as_tensor("scales", scales, x, scales_dtype)
    if given is not None and scales_dtype not in (None, given.dtype):
        raise TypeError(f"scales_dtype is {scales_dtype}, but scales has {given.dtype}")
    outer, zeros = _as_optional("tensor_scale", tensor_scale, x), _as_optional("zero", zero, x)
    recipe, extents = _split(block)
    if outer is None and recipe == _TWO_LEVELS:
        outer = _tensor_scale(x)
    rule = rule if given is None else "given"
    codes, computed = _quantize(
        x, recipe, extents, dtype, scales_dtype, rule, apply, least, given, outer, zeros
    )
    return Quantized(codes, computed if given is None else given, block, outer, zeros)


def dequantize(
    codes: Tensor,
    scales: Tensor | float,
    block: Block,
    tensor_scale: Tensor | float | None = None,
    zero: Tensor | float | None = None,
    *,
    dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """(codes - zero) * (scale * tensor_scale), as float32 or `dtype`, or into any view `out`."""
    _check_operand("codes", codes, codes)
    recipe, extents = _split(block)
    if tensor_scale is None and recipe == _TWO_LEVELS:
        raise ValueError("'nvfp4' needs the tensor_scale of its codes: give 1.0 if they have none")
    if out is None:
        shape = list(codes.shape)
        if codes.dtype == torch.float4_e2m1fn_x2 and shape:
            shape[-1] *= 2
        out = codes.new_empty(shape, dtype=dtype or torch.float32)
    elif dtype is not None and dtype != out.dtype:
        raise TypeError(f"dtype is {dtype}, but out has {out.dtype}")
    _check_operand("out", out, codes)
    outer = _as_optional("tensor_scale", tensor_scale, codes)
    zeros = _as_optional("zero", zero, codes)
    inputs = *_disguised(codes), *_disguised(_as_tensor("scales", scales, codes))
    _dequantize(out, *inputs, recipe, extents, outer, zeros)
    return out


def tile_scales(scales: Tensor) -> Tensor:
    """A matrix of scales as a vector of 128 x 4 tiles, padded with zero bits, for Blackwell."""
    _check_operand("scales", scales, scales)
    if scales.ndim != 2:
        raise ValueError(f"scales has shape {tuple(scales.shape)}, but must be a matrix")
    tiled: Tensor = _tile_scales(scales)
    return tiled
