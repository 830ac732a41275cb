"""The functions of torch_scatter."""

import math

import torch
from torch import Tensor

from ndmove.torch import _element_ops
from ndmove.torch._checks import check_choice, check_index
from ndmove.torch._element_ops import EXTREMES, with_extent, with_rank
from ndmove.torch._graph import REDUCTIONS
from ndmove.torch._row_ops import move


def _line_up(src: Tensor, index: Tensor, dim: int) -> tuple[Tensor, int]:
    """Gives the index the rank of src: a vector lies along dim, and any other starts at axis 0."""
    check_index("index", index, src)
    if not -src.ndim <= dim < src.ndim:
        raise IndexError(f"dim is {dim}, but src has {src.ndim} axes")
    dim %= src.ndim
    lined = with_rank(index[(None,) * dim] if index.ndim == 1 else index, src.ndim)
    if lined.ndim > src.ndim or any(
        n not in (1, m) for n, m in zip(lined.shape, src.shape, strict=True)
    ):
        raise ValueError(
            f"index has shape {tuple(index.shape)}, which does not broadcast to src's "
            f"{tuple(src.shape)} with dim {dim}"
        )
    return lined.expand(with_extent(lined, dim, src.shape[dim])), dim


def _reduce(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduction: str
) -> tuple[Tensor, Tensor]:
    index, dim = _line_up(src, index, dim)
    if out is not None:
        dim_size = out.shape[dim]
    elif dim_size is None:
        dim_size = int(index.max()) + 1 if index.numel() else 0
    divides_late = reduction == "mean" and (out is not None or not src.is_floating_point())
    result, arg = _element_ops.scatter(
        src, index, dim, dim_size, "sum" if divides_late else reduction, False
    )
    if out is not None and reduction in EXTREMES:
        loses = result >= out if reduction == "min" else result <= out
        loses |= (arg == src.shape[dim]) | out.isnan()
        return out.copy_(torch.where(loses, out, result)), arg.masked_fill(loses, src.shape[dim])
    if out is not None:
        result = out.mul_(result) if reduction == "prod" else out.add_(result)
    if divides_late:
        counts = _element_ops.count_entries(index, dim, dim_size)
        if src.is_floating_point() or src.is_complex():
            result.copy_(_element_ops.averaged(result, counts))
        else:
            result.div_(counts.clamp(min=1), rounding_mode="floor")
    return result, arg


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce src along dim into the places that index names, in order.

    Without `out` or `dim_size`, the host waits to learn the index's greatest value.
    """
    check_choice("reduce", reduce, (*REDUCTIONS, "mul"))
    return _reduce(src, index, dim, out, dim_size, REDUCTIONS.get(reduce, "prod"))[0]


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "sum")[0]


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "prod")[0]


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "mean")[0]


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The least values, and the first position along dim of each, or src's extent if none."""
    return _reduce(src, index, dim, out, dim_size, "min")


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The greatest values, and the first position along dim of each, or src's extent if none."""
    return _reduce(src, index, dim, out, dim_size, "max")


scatter_add = scatter_sum


def _reduce_batches(src: Tensor, indptr: Tensor, reduction: str) -> tuple[Tensor, Tensor]:
    """The batches become one list of segments, with one more between each and the next."""
    dim = indptr.ndim - 1
    batches, length, bounds = src.shape[:dim], src.shape[dim], indptr.shape[dim]
    count = math.prod(batches)
    starts = torch.arange(count, device=src.device).view(*batches, 1) * length
    offsets = torch.where((indptr >= 0) & (indptr <= length), indptr + starts, -1).flatten()
    offsets = torch.cat([offsets, offsets.new_full((1,), count * length)])
    out, arg = move(
        src.flatten(0, dim), None, count * bounds, reduction, None, None, offsets, [], False
    )
    out = out.unflatten(0, (*batches, bounds)).narrow(dim, 0, bounds - 1).contiguous()
    if reduction in EXTREMES:
        arg = arg.unflatten(0, (*batches, bounds)).narrow(dim, 0, bounds - 1)
        arg = (arg - with_rank(starts, src.ndim)).clamp(max=length)
    return out, arg


def _reduce_segments(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduction: str
) -> tuple[Tensor, Tensor]:
    check_index("indptr", indptr, src)
    if not 0 < indptr.ndim <= src.ndim or indptr.shape[-1] == 0:
        raise ValueError(
            f"indptr has shape {tuple(indptr.shape)}, but needs an element, and no more axes than "
            f"src's {tuple(src.shape)}"
        )
    divides_late = reduction == "mean" and not src.is_floating_point()
    reduction = "sum" if divides_late else reduction
    if indptr.ndim > 1:
        result, arg = _reduce_batches(src, indptr, reduction)
    else:
        result, arg = move(src, None, indptr.shape[0] - 1, reduction, None, None, indptr, [], False)
    if divides_late:
        counts = with_rank(indptr.diff().clamp(min=1), src.ndim)
        result = result.div_(counts, rounding_mode=None if src.is_complex() else "trunc")
    return result if out is None else out.copy_(result), arg


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduce src[..., indptr[s]:indptr[s + 1], ...] for each s, along indptr's last axis."""
    check_choice("reduce", reduce, REDUCTIONS)
    return _reduce_segments(src, indptr, out, REDUCTIONS[reduce])[0]


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The least values, and their positions as in `scatter_min`."""
    result, arg = _reduce_segments(src, indptr, out, "min")
    return result, arg.long()


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The greatest values, and their positions as in `scatter_max`."""
    result, arg = _reduce_segments(src, indptr, out, "max")
    return result, arg.long()
