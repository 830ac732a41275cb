"""Holds a sample of ndmove's result against NumPy's indexing, bit for bit."""

import numpy as np

import ndmove
from sidebyside.data import STORAGE, Alias, Array, Data, Operand

WINDOW = 1 << 13  # the most targets in a probe of a write, and its updates on average


def cast(array: Array, source: str, target: str) -> Array:
    """By the CPU backend, since NumPy lacks bf16 and fp8. `ndmove verify` checks casts."""
    array, result = np.ascontiguousarray(array), np.empty(array.shape, STORAGE[target])
    ndmove.copy(Alias(result, target, result, result), Alias(array, source, array, array))
    return result


def fetch(operand: Operand, layout: Array) -> Array:
    result = np.empty(layout.shape, layout.dtype)
    ndmove.copy(Alias(result, operand.dtype, result, result), operand.alias(layout))
    return result


def lattice(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Some evenly spaced positions on each axis, from its end."""
    count = max(2, round(50_000 ** (1 / len(shape))))
    steps = [extent // count | 1 for extent in shape]
    return tuple(
        slice((extent - 1) % step, None, step) for extent, step in zip(shape, steps, strict=True)
    )


def read_sample(data: Data, shape: tuple[int, ...], sample: tuple[slice, ...]) -> Array:
    """The source elements behind a sample of the destination."""
    src = data.src.view(data.src.initial)
    if not data.index:
        return np.broadcast_to(src, shape)[sample].copy()
    spans = (np.arange(*part.indices(extent)) for extent, part in zip(shape, sample, strict=True))
    where: list[Array] = list(np.ix_(*spans))
    where[data.axis] = data.index.initial[sample if data.per_element else where[data.axis]]
    return np.asarray(src[tuple(where)])


def after_updates(data: Data, targets: Array, index: Array, values: Array) -> Array:
    dtype = data.dst.dtype
    fold = np.add if data.op.endswith("add") else np.maximum if data.op.endswith("reduce") else None
    working = "f32" if fold and dtype in ("f16", "bf16") else dtype
    targets, values = cast(targets, dtype, working), cast(values, data.src.dtype, working)
    if fold:
        fold.at(targets, index, values)
    else:
        targets[index] = values
    return cast(targets, working, dtype)


def probe_is_right(data: Data, whole_index: Array, corner: int) -> bool:
    """Checks the first or last line along the axis, around its first or last update's target."""
    dst, src = data.dst.view(data.dst.initial), data.src.view(data.src.initial)
    line = tuple(slice(None) if axis == data.axis else corner for axis in range(dst.ndim))
    index = whole_index[line] if data.per_element else whole_index
    width = max(1, min(WINDOW, WINDOW * dst.shape[data.axis] // index.size))
    first = max(0, int(index[corner]) - width // 2)
    window, inside = slice(first, first + width), (index >= first) & (index < first + width)
    # On the CPU the table itself has changed by now.
    before = data.dst.view(data.table_at_first())[line][window]
    want = after_updates(data, before, index[inside] - first, src[line][inside])
    return fetch(data.dst, dst[line][window]).tobytes() == want.tobytes()


def is_right(data: Data) -> bool:
    if data.index and data.writes_table:
        return all(probe_is_right(data, data.index.initial, corner) for corner in (0, -1))
    dst = data.dst.view(data.dst.initial)
    sample = lattice(dst.shape)
    want = cast(read_sample(data, dst.shape, sample), data.src.dtype, data.dst.dtype)
    return fetch(data.dst, dst[sample]).tobytes() == want.tobytes()
