"""ATen's operations in terms of ndmove.

ndmove casts and broadcasts where PyTorch refuses. So each kernel first makes sure that PyTorch
would accept the call, and otherwise leaves it to PyTorch, whose error is the one to raise.
The writing kernels work in place on their first argument.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import ndmove
from ndmove.torch._calls import run

_INDEX_DTYPES = (torch.int64, torch.int32)
_FLOAT_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_REAL_DTYPES = frozenset((torch.uint8, torch.int8, torch.int16, *_INDEX_DTYPES, *_FLOAT_DTYPES))
_SUMMED_DTYPES = _REAL_DTYPES | {torch.bool, torch.complex64, torch.complex128}
_COPIED_DTYPES = _SUMMED_DTYPES | {torch.float8_e4m3fn, torch.float8_e5m2}
_REDUCTIONS = {"prod": "prod", "mean": "mean", "amin": "min", "amax": "max"}


class DeclinedError(Exception):
    """PyTorch is to have the call. With no reason given, its result cannot depend on an order."""


def require(condition: object, reason: str = "arguments that ndmove does not take") -> None:
    if not condition:
        raise DeclinedError(reason)


def overlaps(one: Tensor, other: Tensor) -> bool:
    """As far as PyTorch can tell, which is only for dense tensors."""
    if not torch._C._is_alias_of(one, other):  # type: ignore[attr-defined]
        return False
    is_dense = torch.ops.aten.is_non_overlapping_and_dense
    return bool(
        is_dense(one)
        and is_dense(other)
        and one.data_ptr() < other.data_ptr() + other.nbytes
        and other.data_ptr() < one.data_ptr() + one.nbytes
    )


def _check_table(table: Tensor, index: Tensor, dtypes: frozenset[torch.dtype]) -> None:
    if table.numel() == 0 or index.numel() == 0:
        raise DeclinedError
    if table.dtype not in dtypes:
        raise DeclinedError(f"dtype {table.dtype}")
    require(index.dtype in _INDEX_DTYPES and index.device == table.device)


def _check_write(self: Tensor, index: Tensor, src: Tensor, dtypes: frozenset[torch.dtype]) -> None:
    _check_table(self, index, dtypes)
    require(src.dtype == self.dtype and src.device == self.device)
    require(not overlaps(self, src) and not overlaps(self, index), "operands that overlap")


def _check_number(number: complex, dtype: torch.dtype) -> None:
    """PyTorch refuses one that would overflow."""
    if dtype.is_floating_point or dtype.is_complex:
        fits = not torch.finfo(dtype).max < abs(number) < math.inf
    else:
        limits = torch.iinfo(torch.uint8 if dtype == torch.bool else dtype)
        fits = (limits.min or -limits.max) <= number.real <= limits.max  # unsigned ones may wrap
    require(fits and (dtype.is_complex or not number.imag), "a number outside the dtype")


def _with_axis(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim else tensor.view(1)


def _reduce(
    function: Callable[..., None],
    operands: tuple[Tensor, Tensor, int, Tensor],
    reduction: str,
    include_self: bool,
) -> None:
    self, src, dim, index = operands
    options = {"include_self": include_self, "index_mode": "strict"}
    if reduction != "mean" or self.is_floating_point():
        run(function, *operands, reduction, **options)
        return
    counts = torch.full_like(self, include_self, dtype=torch.int64)
    run(
        function, counts, counts.new_ones(()).expand_as(src), dim, index, "sum", index_mode="strict"
    )
    run(function, *operands, "sum", **options)
    self.div_(counts.clamp_(min=1), rounding_mode="floor")


def _by_rows(
    self: Tensor, dim: int, index: Tensor, source: Tensor, dtypes: frozenset[torch.dtype]
) -> tuple[Tensor, Tensor, int, Tensor]:
    _check_write(self, index, source, dtypes)
    require(index.ndim <= 1 and source.ndim == self.ndim)
    self, source = _with_axis(self), _with_axis(source)
    shape = list(self.shape)
    require(-len(shape) <= dim < len(shape))
    shape[dim] = index.numel()
    require(list(source.shape) == shape)
    return self, source, dim, _with_axis(index)


def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> None:
    if alpha != 1:
        _check_write(self, index, source, _SUMMED_DTYPES)
        _check_number(alpha, self.dtype)
        source = source * alpha
    run(ndmove.index_add, *_by_rows(self, dim, index, source, _SUMMED_DTYPES), index_mode="strict")


def index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> None:
    require(reduce in _REDUCTIONS)
    operands = _by_rows(self, dim, index, source, _REAL_DTYPES)
    _reduce(ndmove.index_reduce, operands, _REDUCTIONS[reduce], include_self)


def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    require(index.dtype == torch.int64)
    run(ndmove.index_copy, *_by_rows(self, dim, index, source, _COPIED_DTYPES), index_mode="strict")


def _by_elements(
    self: Tensor, dim: int, index: Tensor, src: Any, dtypes: frozenset[torch.dtype]
) -> tuple[Tensor, Tensor, int, Tensor]:
    """`src` is a tensor or a number."""
    if not isinstance(src, Tensor):
        _check_table(self, index, dtypes)
        _check_number(src, self.dtype)
        src = self.new_full((), src).expand_as(index)
    _check_write(self, index, src, dtypes)
    index, src = _with_axis(index), _with_axis(src)
    if src.shape != index.shape:
        require(src.ndim == index.ndim and all(map(int.__le__, index.shape, src.shape)))
        src = src.as_strided(index.shape, src.stride())
    return _with_axis(self), src, dim, index


def scatter_add(self: Tensor, dim: int, index: Tensor, src: Any) -> None:
    operands = _by_elements(self, dim, index, src, _SUMMED_DTYPES)
    run(ndmove.scatter_add, *operands, index_mode="strict")


def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Any, reduce: str, *, include_self: bool = True
) -> None:
    require(reduce in _REDUCTIONS or reduce in ("sum", "min", "max"))
    operands = _by_elements(
        self, dim, index, src, _SUMMED_DTYPES if reduce == "sum" else _REAL_DTYPES
    )
    _reduce(ndmove.scatter_reduce, operands, _REDUCTIONS.get(reduce, reduce), include_self)


def scatter(self: Tensor, dim: int, index: Tensor, src: Any, *, reduce: str | None = None) -> None:
    if reduce is None:
        operands = _by_elements(self, dim, index, src, _SUMMED_DTYPES)
        run(ndmove.scatter, *operands, index_mode="strict")
    else:
        require(reduce in ("add", "multiply"))
        scatter_reduce(self, dim, index, src, "sum" if reduce == "add" else "prod")


def _indexed_axes(self: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """The integer index of each axis that has one."""
    found: list[Tensor | None] = []
    for index in indices:
        if index is None or index.dtype != torch.bool:
            found.append(index)
        else:
            require(index.ndim and index.shape == self.shape[len(found) :][: index.ndim])
            found += index.nonzero().unbind(1)
    require(len(found) <= self.ndim)
    return {
        axis: index.to(self.device) if index.is_cpu else index
        for axis, index in enumerate(found)
        if index is not None
    }


def index_put(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> None:
    given = [index for index in indices if index is not None]
    if not given or (len(given) == 1 and given[0].dtype in (torch.bool, torch.uint8)):
        raise DeclinedError  # a lone mask names no element twice
    by_axis = _indexed_axes(self, indices)
    if values.ndim == 0 and values.is_cpu and not self.is_cpu:
        values = torch.full_like(values, values.item(), device=self.device)
    for index in by_axis.values():
        _check_write(self, index, values, _SUMMED_DTYPES if accumulate else _COPIED_DTYPES)
    axes, index = list(by_axis), next(iter(by_axis.values()))
    if len(axes) == 1:
        require(values.ndim < self.ndim + index.ndim)
        run(ndmove.index_add if accumulate else ndmove.index_copy, self, values, axes[0], index)
        return

    # The entries' axes take the place of the indexed ones if those are neighbours, else come first.
    rank = max(index.ndim for index in by_axis.values())
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    missing = self.ndim - len(axes) + rank - values.ndim
    require(missing >= 0)
    values = values[(None,) * missing].movedim(
        tuple(range(first, first + rank)), tuple(range(rank))
    )
    run(
        ndmove.move,
        self.movedim(axes, list(range(len(axes)))),
        values,
        dst_index=tuple(by_axis.values()),
        reduction="sum" if accumulate else None,
    )


def embedding_dense_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    _check_table(grad, indices, _SUMMED_DTYPES)
    require(grad.ndim > 0 and grad.numel() == indices.numel() * grad.shape[-1])
    if padding_idx >= 0:
        indices = indices.masked_fill(indices == padding_idx, -1)
    mode = "skip" if padding_idx >= 0 else "strict"
    result = grad.new_zeros(num_weights, grad.shape[-1])
    run(ndmove.index_add, result, grad.reshape(*indices.shape, -1), 0, indices, index_mode=mode)
    if scale_grad_by_freq:
        counts = indices.new_zeros(num_weights)
        run(ndmove.index_add, counts, counts.new_ones(()), 0, indices, index_mode=mode)
        result /= counts.clamp_(min=1).unsqueeze(1)
    return result
