"""The operators ndmove::move, ndmove::index_dot and ndmove::group.

    out[dst_index[e]] (reduction)= weight[e] * src[src_index[e]]

The gradients of a move are a move the other way and a dot product, and those of a dot product are
moves. So gradients of any order need no tensor of entries by features.
"""

import math
from typing import Any

import torch
from torch import Tensor

import ndmove
from ndmove.torch._calls import run
from ndmove.torch._element_ops import (
    EXTREMES,
    averaged,
    gather,
    index_mode,
    run_without_tangents,
    scatter_sum,
    with_rank,
)

GROUPING = 3  # tensors for each direction, as `group` gives them


def position_dtype(largest: int) -> torch.dtype:
    return torch.int32 if largest < 2**31 else torch.int64


def _group_results(index: Tensor, other: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    # Zeros, so that a bad index leaves no entries.
    dtype = position_dtype(index.shape[0])
    return (
        index.new_zeros(rows + 1, dtype=dtype),
        index.new_zeros(index.shape[0], dtype=dtype),
        other.new_empty(index.shape[0]),
    )


@torch.library.custom_op("ndmove::group", mutates_args=())
def group(index: Tensor, other: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets and the order of the entries by `index`, and `other` in that order."""
    offsets, order, ordered = _group_results(index, other, rows)
    run(ndmove.group, order, offsets, index, index_mode="strict")
    run(ndmove.index_select, ordered, other, 0, order, index_mode="skip")
    return offsets, order, ordered


def _move_results(
    src: Tensor,
    _weight: object,
    rows: int,
    reduction: str,
    _dst_index: object,
    src_index: Tensor | None,
    *_: object,
) -> tuple[Tensor, Tensor]:
    shape, entries = (rows, *src.shape[1:]), (src if src_index is None else src_index).shape[0]
    arg = src.new_empty(shape if reduction in EXTREMES else 0, dtype=position_dtype(entries))
    return src.new_empty(shape), arg


@torch.library.custom_op("ndmove::move", mutates_args=())
def move(
    src: Tensor,
    weight: Tensor | None,
    rows: int,
    reduction: str,
    dst_index: Tensor | None,
    src_index: Tensor | None,
    offsets: Tensor | None,
    groups: list[Tensor],
    skips: bool,
) -> tuple[Tensor, Tensor]:
    """The rows, and for an extreme, the place of the entry that gave each element.

    The indices are vectors, and a weight is (entries) or (entries, heads). Without dst_index and
    offsets, the rows take equal shares of the entries. `groups` is empty, or spares the sorts: it
    has the grouping by dst_index, and then that by src_index.
    """
    out, arg = _move_results(src, weight, rows, reduction, dst_index, src_index)
    dst, winners = out, arg if reduction in EXTREMES else None
    if groups:
        dst_index, (offsets, order, src_index) = None, groups[:GROUPING]
        if weight is not None:
            given, weight = weight, weight.new_empty(weight.shape)
            run(ndmove.index_select, weight, given, 0, order, index_mode="skip")
    if weight is not None:
        weight = with_rank(weight, src.ndim)
    if dst_index is None and offsets is None and src_index is not None:
        bags = rows, len(src_index) // max(rows, 1)
        dst, src_index = out.unsqueeze(1), src_index.view(bags)
        weight = None if weight is None else weight.unflatten(0, bags)
        winners = None if winners is None else winners.unsqueeze(1)
    run_without_tangents(
        ndmove.move,
        dst,
        src,
        dst_index=dst_index,
        src_index=src_index,
        offsets=offsets,
        weight=weight,
        reduction=reduction,
        clear=True,
        arg=winners,
        index_mode=index_mode(skips),
    )
    return out, arg


def _dot_result(a: Tensor, _b: Tensor, a_index: Tensor, _b_index: Tensor) -> Tensor:
    dtype = torch.promote_types(a.dtype, torch.float32)
    return a.new_empty(a_index.shape[0], a.shape[1], dtype=dtype)


@torch.library.custom_op("ndmove::index_dot", mutates_args=())
def index_dot(a: Tensor, b: Tensor, a_index: Tensor, b_index: Tensor) -> Tensor:
    """For (rows, heads, features), and indices that have been checked. It is not rounded."""
    out = _dot_result(a, b, a_index, b_index)
    run_without_tangents(ndmove.index_dot, out, a, b, a_index, b_index, index_mode="skip")
    return out


def _save_move(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    src, weight, ctx.rows, ctx.reduction, dst_index, src_index, offsets, groups, _ = inputs
    ctx.src_rows, ctx.group_count = src.shape[0], len(groups)
    ctx.entries = (src if src_index is None else src_index).shape[0]
    src = src if weight is not None and weight.requires_grad else None
    ctx.save_for_backward(src, weight, dst_index, src_index, offsets, output[1], *groups)


def _rows_of_entries(rows: int, count: int, offsets: Tensor | None, device: torch.device) -> Tensor:
    """Entries outside the offsets get rows that do not exist."""
    entries = torch.arange(count, device=device)
    if offsets is None:
        return entries * rows // max(count, 1)
    return torch.searchsorted(offsets.contiguous(), entries, right=True) - 1


def _by_head(rows: Tensor, weight: Tensor) -> Tensor:
    heads = math.prod(weight.shape[1:])
    return rows.reshape(rows.shape[0], heads, math.prod(rows.shape[weight.ndim :]))


def _gradients_of_sum(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    src, weight, dst_index, src_index, offsets, _, *groups = ctx.saved_tensors
    if ctx.reduction == "mean":
        ones = grad.new_ones((), dtype=position_dtype(ctx.entries)).expand(ctx.src_rows)
        counts = move(ones, None, ctx.rows, "sum", dst_index, src_index, offsets, groups, True)[0]
        grad = averaged(grad, with_rank(counts, grad.ndim))
    if dst_index is None:
        dst_index = _rows_of_entries(ctx.rows, ctx.entries, offsets, grad.device)
    of_src = of_weight = None
    if ctx.needs_input_grad[0]:
        back = groups[GROUPING:] + groups[:GROUPING]
        of_src = move(grad, weight, ctx.src_rows, "sum", src_index, dst_index, None, back, True)[0]
    if src is not None:
        of_weight = index_dot(_by_head(grad, weight), _by_head(src, weight), dst_index, src_index)
        of_weight = of_weight.view(weight.shape).to(weight.dtype)
    return of_src, of_weight


def _look_up(table: Tensor, places: Tensor) -> Tensor:
    """The place after the last gives -1."""
    found: Tensor = gather(torch.cat([table, table.new_full((1,), -1)]), places.flatten(), 0, True)
    return found.view(places.shape)


def _gradients_of_extreme(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    src, weight, _, src_index, _, places, *groups = ctx.saved_tensors
    src_index = groups[2] if groups else src_index
    src_rows = places if src_index is None else _look_up(src_index, places)
    of_weight = None
    if weight is not None:
        entries = _by_head(_look_up(groups[1], places) if groups else places, weight).long()
        heads = entries.shape[1]
        used = (entries * heads + torch.arange(heads, device=grad.device)[:, None]).flatten()
        if src is not None:
            terms = (grad * gather(src, src_rows, 0, True)).flatten().to(weight.dtype)
            of_weight = scatter_sum(terms, used, 0, weight.numel()).view(weight.shape)
        grad = (grad * gather(weight.flatten(), used, 0, True).view(grad.shape)).to(grad.dtype)
    wanted = ctx.needs_input_grad[0]
    return scatter_sum(grad, src_rows, 0, ctx.src_rows) if wanted else None, of_weight


def _move_gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple[object, ...]:
    find = _gradients_of_extreme if ctx.reduction in EXTREMES else _gradients_of_sum
    return *find(ctx, grad), *[None] * 5, [None] * ctx.group_count, None


def _save_dot(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _dot_gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, a_index, b_index = ctx.saved_tensors
    of_a = move(b, grad, a.shape[0], "sum", a_index, b_index, None, [], True)[0]
    of_b = move(a, grad, b.shape[0], "sum", b_index, a_index, None, [], True)[0]
    return of_a, of_b, None, None


group.register_fake(_group_results)
move.register_fake(_move_results)
move.register_autograd(_move_gradients, setup_context=_save_move)
index_dot.register_fake(_dot_result)
index_dot.register_autograd(_dot_gradients, setup_context=_save_dot)
