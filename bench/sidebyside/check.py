"""Holds a sample of ndmove's result against NumPy's indexing, bit for bit."""

import numpy as np

import ndmove
from sidebyside.data import STORAGE, Alias, Array, Data, Operand, Pool


def cast(array: Array, source: str, target: str) -> Array:
    """By the CPU backend, since NumPy lacks bf16 and fp8. `ndmove verify` checks casts."""
    array, result = np.ascontiguousarray(array), np.empty(array.shape, STORAGE[target])
    ndmove.copy(Alias(result, target, result, result), Alias(array, source, array, array))
    return result


def fetch(operand: Operand, layout: Array) -> Array:
    result = np.empty(layout.shape, layout.dtype)
    ndmove.copy(Alias(result, operand.dtype, result, result), operand.alias(layout))
    return result


def lattice(shape: tuple[int, ...], whole_axis: int | None) -> tuple[slice, ...]:
    """Some evenly spaced positions on each axis, from its end, but all of `whole_axis`."""
    count = 3 if whole_axis is not None else max(2, round(50_000 ** (1 / len(shape))))
    steps = [1 if axis == whole_axis else extent // count | 1 for axis, extent in enumerate(shape)]
    return tuple(
        slice((extent - 1) % step, None, step) for extent, step in zip(shape, steps, strict=True)
    )


def expected_indexing(data: Data, index: Array, sample: tuple[slice, ...]) -> Array:
    src = data.src.initial[sample]
    if data.op == "index_select":
        return np.asarray(np.take(src, index, data.axis))
    if data.op == "gather":
        return np.take_along_axis(src, index[sample], data.axis)
    # On the CPU the table itself has changed by now.
    table = Pool.array(data.case["shape"], data.dst.dtype)[sample].copy()
    where: list[Array] = list(np.indices(src.shape, sparse=True))
    where[data.axis] = index[sample] if data.op.startswith("scatter") else index[where[data.axis]]
    if not data.op.endswith("add"):
        table[tuple(where)] = src
        return table
    sums = cast(table, data.dst.dtype, "f32")
    np.add.at(sums, tuple(where), cast(src, data.src.dtype, "f32"))
    return cast(sums, "f32", data.dst.dtype)


def is_right(data: Data) -> bool:
    dst = data.dst.view(data.dst.initial)
    sample = lattice(dst.shape, data.axis if data.index else None)
    if data.index:
        want = expected_indexing(data, data.index.initial, sample)
    else:
        src = np.broadcast_to(data.src.view(data.src.initial), dst.shape)
        want = cast(src[sample].copy(), data.src.dtype, data.dst.dtype)
    return fetch(data.dst, dst[sample]).tobytes() == want.tobytes()
