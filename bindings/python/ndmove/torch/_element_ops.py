"""The operators ndmove::scatter and ndmove::gather, each of which is the other's gradient.

An index has the rank of the elements that it goes with, and broadcasts to them. With `skips`, a
value outside its axis is padding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import ndmove
from ndmove.torch._calls import run

EXTREMES = ("min", "max")


def index_mode(skips: bool) -> str:
    return "skip" if skips else "strict"


def run_without_tangents(
    function: Callable[..., None], *operands: object, **options: object
) -> None:
    """PyTorch would give a custom operator's result a tangent of zero."""
    if torch.autograd.forward_ad._current_level >= 0:
        raise NotImplementedError("the functions of ndmove.torch have no forward-mode derivatives")
    run(function, *operands, **options)


def averaged(totals: Tensor, counts: Tensor) -> Tensor:
    """In f32 at least, since a count may not fit in f16."""
    wide = totals.to(torch.promote_types(totals.dtype, torch.float32))
    return (wide / counts.clamp(min=1)).to(totals.dtype)


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """A view with axes of one element added at the end."""
    return tensor[(..., *[None] * (rank - tensor.ndim))]


def with_extent(tensor: Tensor, dim: int, extent: int) -> list[int]:
    return [*tensor.shape[:dim], extent, *tensor.shape[dim + 1 :]]


def _scatter_results(
    src: Tensor, _index: Tensor, dim: int, rows: int, reduction: str, _skips: bool
) -> tuple[Tensor, Tensor]:
    shape = with_extent(src, dim, rows)
    return src.new_empty(shape), src.new_empty(
        shape if reduction in EXTREMES else 0, dtype=torch.int64
    )


def _find_extremes(
    out: Tensor, arg: Tensor, src: Tensor, index: Tensor, dim: int, **options: object
) -> None:
    """With `dim` as the entries' first axis, their positions are multiples of its coordinate."""
    axes = [dim, *(axis for axis in range(src.ndim) if axis != dim and index.shape[axis] != 1)]
    leading = list(range(len(axes)))
    out, arg, src, index = (each.movedim(axes, leading) for each in (out, arg, src, index))
    entries = src.shape[: len(axes)]
    indices = [index.view(index.shape[: len(axes)]).expand(entries)]
    for axis in leading[1:]:
        coordinates = torch.arange(entries[axis], device=src.device)
        indices.append(coordinates.view(-1, *[1] * (len(axes) - axis - 1)))
    run_without_tangents(
        ndmove.move, out, src, dst_index=tuple(indices), arg=arg, clear=True, **options
    )
    if len(axes) > 1 and arg.numel():
        arg.div_(entries[1:].numel(), rounding_mode="trunc")


@torch.library.custom_op("ndmove::scatter", mutates_args=())
def scatter(
    src: Tensor, index: Tensor, dim: int, rows: int, reduction: str, skips: bool
) -> tuple[Tensor, Tensor]:
    """The reduction into `rows` places along `dim`, and for an extreme, where each came from."""
    out, arg = _scatter_results(src, index, dim, rows, reduction, skips)
    mode = index_mode(skips)
    if reduction in EXTREMES:
        _find_extremes(out, arg, src, index, dim, reduction=reduction, index_mode=mode)
    else:
        operands = out.fill_(reduction == "prod"), src, dim, index.expand_as(src), reduction
        run_without_tangents(
            ndmove.scatter_reduce, *operands, include_self=reduction != "mean", index_mode=mode
        )
    return out, arg


def _gather_result(src: Tensor, index: Tensor, dim: int, _skips: bool) -> Tensor:
    return src.new_empty(with_extent(src, dim, index.shape[dim]))


@torch.library.custom_op("ndmove::gather", mutates_args=())
def gather(src: Tensor, index: Tensor, dim: int, skips: bool) -> Tensor:
    out = _gather_result(src, index, dim, skips)
    run_without_tangents(
        ndmove.gather, out, src, dim, index.expand_as(out), index_mode=index_mode(skips)
    )
    return out


def scatter_sum(src: Tensor, index: Tensor, dim: int, rows: int) -> Tensor:
    """For an index that has been checked."""
    total: Tensor = scatter(src, index, dim, rows, "sum", True)[0]
    return total


def count_entries(index: Tensor, dim: int, rows: int) -> Tensor:
    """How often a checked index names each place."""
    return scatter_sum(index.new_ones(()).expand_as(index), index, dim, rows)


def _save_scatter(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    src, index, ctx.dim, ctx.rows, ctx.reduction, _ = inputs
    ctx.entries = src.shape[ctx.dim]
    ctx.save_for_backward(
        output[1] if ctx.reduction in EXTREMES else index, src if ctx.reduction == "prod" else None
    )


def _products_of_the_others(src: Tensor, index: Tensor, dim: int, rows: int) -> Tensor:
    is_zero = src == 0
    factors = src.masked_fill(is_zero, 1)
    products = gather(scatter(factors, index, dim, rows, "prod", True)[0], index, dim, True)
    zeros = gather(scatter_sum(is_zero.int(), index, dim, rows), index, dim, True)
    return torch.where(zeros == is_zero, products / factors, 0)


def _scatter_gradient(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    (index, src), dim = ctx.saved_tensors, ctx.dim
    if ctx.reduction in EXTREMES:
        return scatter_sum(grad, index, dim, ctx.entries), *[None] * 5
    if ctx.reduction == "mean":
        grad = averaged(grad, count_entries(index, dim, ctx.rows))
    grad = gather(grad, index, dim, True)
    if ctx.reduction == "prod":
        grad = grad * _products_of_the_others(src, index, dim, ctx.rows)
    return grad, *[None] * 5


def _save_gather(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    src, index, ctx.dim, _ = inputs
    ctx.rows = src.shape[ctx.dim]
    ctx.save_for_backward(index)


def _gather_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return scatter_sum(grad, ctx.saved_tensors[0], ctx.dim, ctx.rows), None, None, None


scatter.register_fake(_scatter_results)
scatter.register_autograd(_scatter_gradient, setup_context=_save_scatter)
gather.register_fake(_gather_result)
gather.register_autograd(_gather_gradient, setup_context=_save_gather)
