"""ndmove against NumPy, wherever NumPy defines the result."""

import itertools

import numpy as np
import pytest

import ndmove

DTYPES = [np.dtype(code) for code in "?bBhHiIlLefdFD"]


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def same_bits(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


def defined_values(rng, source, target, shape):
    """NumPy leaves a float outside an integer's range undefined, so floats stay inside."""
    if source.kind in "biu":
        bits = rng.integers(
            0, 2 if source.kind == "b" else 256, (*shape, source.itemsize), np.uint8
        )
        return bits.view(source)[..., 0]
    low = 0 if target.kind == "u" else -120
    values = rng.uniform(low, 120, shape) * rng.choice([0, 1e-6, 1, 1], shape)
    return (values + 1j * values[::-1] if source.kind == "c" else values).astype(source)


@pytest.mark.filterwarnings("ignore:Casting complex", "ignore:overflow")
@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_copy_is_astype(rng, source):
    for target in DTYPES:
        src = defined_values(rng, source, target, (40, 6, 50))[::-3, :, 1::2].transpose(2, 0, 1)
        dst = np.empty(src.shape, target, order="F")
        ndmove.copy(dst, src)
        same_bits(dst, src.astype(target))
        same_bits(np.from_dlpack(ndmove.to_host(src, target)), src.astype(target))


def test_copy_broadcasts_and_reads_first():
    array = np.arange(12.0).reshape(3, 4)
    want = np.broadcast_to(array[1, ::-1], (3, 4)).copy()
    ndmove.copy(array, array[1, ::-1])
    same_bits(array, want)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "f4"),
        (-0.0, "f2"),
        (2**64 - 1, "u8"),
        (-(2**63), "i8"),
        (1.5 - 2j, "c8"),
        (np.float32(0.1), "f8"),
        (np.complex64(3j), "c16"),
        (np.True_, "i2"),
        (np.uint8(200), "i4"),
        (np.array([[7]]), "f4"),
    ],
)
def test_fill_is_full(value, dtype):
    got, want = np.ones((2, 6), dtype), np.ones((2, 6), dtype)
    ndmove.fill(got[:, ::2], value)
    want[:, ::2] = value
    same_bits(got, want)


def test_saturate():
    dst = np.empty(2, np.int8)
    ndmove.copy(dst, np.array([300, -300]), saturate=True)
    assert dst.tolist() == [127, -128]


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    ("mode", "numpy_mode"), [("check", "raise"), ("clamp", "clip"), ("wrap", "wrap")]
)
def test_index_select_is_take(rng, axis, mode, numpy_mode):
    src = rng.standard_normal((7, 8, 9))[::-1]
    reach = 7 if mode == "check" else 30
    index = rng.integers(-reach, reach, (3, 4), np.int16).T
    want = np.take(src, index, axis, mode=numpy_mode)
    dst = np.empty_like(want)
    ndmove.index_select(dst, src, axis, index, index_mode=mode)
    same_bits(dst, want)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather_is_take_along_axis(rng, axis):
    src = rng.standard_normal((6, 6, 6)).T
    index = rng.integers(0, 6, src.shape, np.uint8)
    dst = np.empty(src.shape, np.float32)
    ndmove.gather(dst, src, axis, index + 1, index_base=1)
    same_bits(dst, np.take_along_axis(src, index, axis).astype(np.float32))


@pytest.mark.parametrize(
    ("dtype", "axis"), list(itertools.product(["f4", "f8", "i1", "u8", "c8"], [0, 1]))
)
def test_sums_are_add_at(rng, dtype, axis):
    table = rng.uniform(0, 100, (5, 5)).astype(dtype)
    src = np.moveaxis(rng.uniform(0, 100, (900, 5)).astype(dtype), 0, axis)

    index = rng.integers(0, 5, 900)
    got, want = table.copy(), table.copy()
    ndmove.index_add(got, src, axis, index)
    np.add.at(want, (slice(None),) * axis + (index,), src)
    same_bits(got, want)

    index = rng.integers(0, 5, src.shape)
    where = list(np.indices(src.shape))
    where[axis] = index
    ndmove.scatter_add(got, src, axis, index)
    np.add.at(want, tuple(where), src)
    same_bits(got, want)


UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def factors(rng, dtype, shape):
    """Odd integers, or floats near 1: a long product of them neither vanishes nor overflows."""
    if dtype == "?":
        return rng.random(shape) < rng.choice([0.02, 0.98], shape[-1])
    if np.dtype(dtype).kind == "f":
        return (rng.uniform(0.8, 1.25, shape) * rng.choice([-1, 1], shape)).astype(dtype)
    return (rng.integers(-(2**63), 2**63, shape) | 1).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("reduction", UFUNCS)
def test_reductions_are_ufunc_at(rng, reduction, dtype):
    table, src = factors(rng, dtype, (40, 9)), factors(rng, dtype, (300, 9))

    index = rng.integers(-40, 40, 300)
    got, want = table.copy(), table.copy()
    ndmove.index_reduce(got, src, 0, index, reduction)
    UFUNCS[reduction].at(want, index, src)
    same_bits(got, want)

    index = rng.integers(0, 40, src.shape)
    got, want = table.copy(), table.copy()
    ndmove.scatter_reduce(got.T, src.T, 1, index.T, reduction=reduction)
    UFUNCS[reduction].at(want, (index, np.arange(9)), src)
    same_bits(got, want)


def test_reductions_take_the_indexing_keywords():
    dst = np.array([5, 5, 5], np.int8)
    src, index = np.array([300, 9, 7, 100]), np.array([1, 3, 3, 0])
    ndmove.scatter_reduce(
        dst, src, 0, index, "max", index_mode="skip", index_base=1, any_order=True, saturate=True
    )
    assert dst.tolist() == [127, 5, 9]


@pytest.mark.parametrize("function", [ndmove.index_reduce, ndmove.scatter_reduce])
@pytest.mark.parametrize(
    ("reduction", "error", "words"),
    [
        ("median", ValueError, "reduction is 'median', not 'sum'"),
        ("mean", TypeError, "dst has dtype c128"),
        (1, ValueError, "reduction is 1"),
        ("max", TypeError, "dst has dtype c128"),
    ],
)
def test_a_refused_reduction_writes_nothing(function, reduction, error, words):
    dst = np.zeros(2, complex)
    with pytest.raises(error, match=words):
        function(dst, np.ones(1), 0, np.array([0]), reduction)
    assert not dst.any()


def test_the_last_write_wins_and_padding_is_dropped():
    dst = np.zeros((3, 2), np.int32)
    ndmove.index_copy(
        dst, np.arange(8).reshape(4, 2), 0, np.array([2, 0, 2, -1]), index_mode="skip"
    )
    assert dst.tolist() == [[2, 3], [0, 0], [4, 5]]
    ndmove.scatter(dst, np.array([8, 9]), 1, np.array([[1, 1], [1, 0]]))
    assert dst.tolist() == [[2, 9], [9, 8], [4, 5]]
