"""Weighted sums of a table's rows: embedding bags, and the combine step of a mixture of experts."""

import torch
from torch import Tensor

from ndmove.torch._checks import check_choice, check_index, check_weight
from ndmove.torch._element_ops import gather
from ndmove.torch._row_ops import move


def _without_padding(index: Tensor, padding: int, rows: int) -> Tensor:
    """Turns padding into -1. The lookup is what reports any other value outside the rows."""
    numbers = torch.arange(rows, device=index.device, dtype=index.dtype)
    found: Tensor = gather(numbers, index, 0, False)
    return found.masked_fill(index == padding, -1)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """torch.nn.functional.embedding_bag, with dense gradients that are summed in order."""
    check_choice("mode", mode, ("sum", "mean", "max"))
    check_index("input", input, weight)
    check_weight("per_sample_weights", per_sample_weights, weight, input.shape)
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {tuple(weight.shape)}, not (embeddings, features)")
    if input.ndim != (2 if offsets is None else 1) or (offsets is not None and offsets.ndim != 1):
        raise ValueError("input must be a matrix of bags, or a vector with a vector of offsets")
    index, rows, bags = input.flatten(), weight.shape[0], input.shape[0]
    if offsets is not None:
        check_index("offsets", offsets, weight)
        if not include_last_offset:
            offsets = torch.cat([offsets, offsets.new_full((1,), index.shape[0])])
        bags = offsets.shape[0] - 1
    if padding_idx is not None:
        if not -rows <= padding_idx < rows:
            raise ValueError(f"padding_idx is {padding_idx}, but weight has {rows} rows")
        index = _without_padding(index, padding_idx % rows, rows)
    factors = None if per_sample_weights is None else per_sample_weights.flatten()
    skips = padding_idx is not None
    out: Tensor = move(weight, factors, bags, mode, None, index, offsets, [], skips)[0]
    return out


def moe_combine(
    expert_rows: Tensor, positions: Tensor, gates: Tensor | None = None, *, drops: bool = False
) -> Tensor:
    """out[t] = the sum over k of gates[t, k] * expert_rows[positions[t, k]], in the order of k.

    With `drops`, a position outside the rows, such as -1, stands for a token that was dropped.
    """
    check_index("positions", positions, expert_rows)
    check_weight("gates", gates, expert_rows, positions.shape)
    if positions.ndim != 2:
        raise ValueError(f"positions has shape {tuple(positions.shape)}, not (tokens, choices)")
    factors, tokens = None if gates is None else gates.flatten(), positions.shape[0]
    out: Tensor = move(
        expert_rows, factors, tokens, "sum", None, positions.flatten(), None, [], drops
    )[0]
    return out
