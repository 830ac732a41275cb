"""Arrays, lists and numbers as people have them."""

import array
import collections
import os
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ndmove


def copied(src, dtype, shape=None, **keywords):
    dst = np.zeros(np.shape(src) if shape is None else shape, dtype)
    ndmove.copy(dst, src, **keywords)
    return dst


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_ml_dtypes_go_both_ways(dtype):
    dtype = getattr(ml_dtypes, dtype)
    values = np.linspace(-400, 400, 60, dtype=np.float32).reshape(6, 10)
    want = values.astype(dtype)
    assert copied(values, dtype).tobytes() == want.tobytes()
    assert copied(want.T[::-2], "f4").tobytes() == want.T[::-2].astype("f4").tobytes()
    got = np.asarray(ndmove.to_host(values, dtype))
    assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())
    assert copied(dtype(1.5), "f8") == 1.5


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_asarray_shares_a_host_tensor(shape):
    tensor = ndmove.to_host(np.full(shape, 3, np.int16))
    shared, private = np.asarray(tensor), np.array(tensor)
    ndmove.fill(tensor, 4)
    assert np.asarray(tensor, np.float32).dtype == np.float32
    del tensor
    assert (shared.shape, shared.dtype) == (shape, np.int16)
    assert (shared == 4).all()
    assert (private == 3).all()


class Convertible:
    def __init__(self, values, shares):
        self.values, self.shares = values, shares

    def __array__(self, dtype=None, copy=None):
        return self.values if self.shares else self.values.copy()


def packed_field():
    records = np.zeros(3, [("tag", "u1"), ("value", "f4")])
    records["value"] = [1, 2, 3]
    return records["value"]


@pytest.mark.parametrize(
    "src",
    [
        np.array([1, 2, 3], ">f4"),
        np.array([3, 0, 2, 0, 1], ">i8")[::-2],
        np.array([1, 2, 3], ">c8"),
        np.array([1, 2, 3], np.longdouble),
        np.array([1, 2, 3], ml_dtypes.int4),
        np.array([1, 2, 3], ml_dtypes.float8_e4m3fnuz),
        np.frombuffer(b"." + np.array([1.0, 2, 3]).tobytes(), offset=1),
        np.ma.array([1, 2, 3]),
        packed_field(),
        [1, 2.0, Fraction(3)],
        (True, 2, np.float16(3)),
        range(1, 4),
        b"\1\2\3",
        bytearray(b"\1\2\3"),
        array.array("h", [1, 2, 3]),
        memoryview(np.array([1.0, 2, 3])),
        Convertible(np.array([1, 2, 3]), shares=False),
    ],
    ids=lambda src: f"{type(src).__name__}-{getattr(src, 'dtype', '')}",
)
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_source_may_be_anything_that_holds_numbers(src, dtype):
    assert copied(src, dtype, 3).tolist() == [1, 2, 3]
    assert np.asarray(ndmove.to_host(src, np.dtype(dtype))).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "dst",
    [bytearray(3), array.array("d", [0] * 3), Convertible(np.zeros(3), True), np.ma.zeros(3)],
    ids=lambda dst: type(dst).__name__,
)
def test_a_destination_may_be_anything_that_shares_its_memory(dst):
    ndmove.copy(dst, [1, 2, 3])
    assert np.asarray(dst).tolist() == [1, 2, 3]


class Metres(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class Copier:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, stream=None, max_version=None):
        return self.values.__dlpack__(max_version=max_version, copy=True)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


@pytest.mark.parametrize(
    ("dst", "error", "words"),
    [
        (Copier(np.zeros(3)), ValueError, "exported as a copy"),
        (Convertible(np.zeros(3), shares=False), TypeError, "no array memory"),
        ([0, 0, 0], TypeError, "no array memory"),
        (5, TypeError, "no array memory"),
        # Newer NumPy exports its scalars, as read-only.
        (np.float32(0), (TypeError, ValueError), "no array memory|read-only"),
        (bytes(3), ValueError, "read-only"),
        (np.zeros(3, ">f4"), TypeError, "byte order"),
        (packed_field(), TypeError, "whole elements"),
        (np.ma.array([0, 0], mask=[0, 1]), TypeError, "masked"),
        (np.zeros(3).view(Metres), TypeError, "unit"),
    ],
)
def test_a_write_that_would_be_lost_is_refused(dst, error, words):
    with pytest.raises(error, match=words):
        ndmove.fill(dst, 1)


@pytest.mark.parametrize(
    ("src", "words"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (np.zeros(2).view(Metres), "unit"),
        (np.zeros(2, "m8[s]"), "timedelta"),
        (np.array([1, 2], object), "object"),
        (["1", "2"], "no array of numbers"),
        ([1, None], "no array of numbers"),
    ],
)
def test_a_source_that_is_not_just_numbers_is_refused(src, words):
    with pytest.raises(TypeError, match=words):
        copied(src, "f4", 2)


def test_a_producers_copy_may_be_read():
    assert copied(Copier(np.arange(3)), "f4", 3).tolist() == [0, 1, 2]


def test_indices_may_be_lists_and_ints():
    table, rows = np.zeros((3, 2)), np.zeros((2, 2, 2))
    ndmove.index_add(table, 1, 0, [2, 2, -3])
    ndmove.index_add(table, 1, 0, [])
    ndmove.index_copy(table, [5, 6], 0, 1)
    ndmove.scatter(table, 9, 1, ((1,), (0,)))
    assert table.tolist() == [[1, 9], [9, 6], [2, 2]]
    ndmove.index_select(rows, table, 0, [[2, 0], [np.int8(1), 1]])
    assert rows.tolist() == table[[[2, 0], [1, 1]]].tolist()
    with pytest.raises(OverflowError, match="64 bits"):
        ndmove.index_add(table, 1, 0, [2**64])
    for index in ([0.0], [True]):
        with pytest.raises(TypeError, match="integer"):
            ndmove.index_add(table, 1, 0, index)


# Halfway between two f32, but for a bit that f64 cannot hold.
JUST_OVER_HALF = 2**100 + 2**76 + 1


@pytest.mark.parametrize(
    ("value", "dtype", "want"),
    [
        (255, "u1", 255),
        (-128, "i1", -128),
        (2**64, "f8", 2.0**64),
        (-(10**300), "c16", -1e300),
        (10**400, "?", True),
        (65519, "f2", 65504),
        (JUST_OVER_HALF, "f4", 2.0**100 + 2.0**77),
        (-JUST_OVER_HALF, "c8", -(2.0**100 + 2.0**77)),
        (JUST_OVER_HALF - 2, "f4", 2.0**100),
        (JUST_OVER_HALF, "f8", 2.0**100 + 2.0**76),
        (2**60 + 2**36 + 1, "f4", 2.0**60 + 2.0**37),
        (Fraction(JUST_OVER_HALF, 2**100), "f4", 1 + 2.0**-23),
        (Decimal("9007199254740993.5"), "i8", 2**53 + 1),
        (300.0, "u1", 255),
    ],
)
def test_a_number_of_any_size_is_rounded_once(value, dtype, want):
    assert copied(value, dtype, 2).tolist() == [want] * 2
    assert copied([value, 0.5], dtype)[0].item() == want


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_an_int_must_be_within_both_limits(dtype):
    limits = np.iinfo(dtype)
    for inside, outside in ((limits.min, limits.min - 1), (limits.max, limits.max + 1)):
        assert copied(inside, dtype).item() == inside
        with pytest.raises(OverflowError):
            copied(outside, dtype)


def test_a_long_double_is_rounded_once():
    values = np.array([2**60 + 2**36 + 1, -(2**60 + 2**36 - 1)]).astype(np.longdouble)
    assert copied(values, "f4").tolist() == [2.0**60 + 2.0**37, -(2.0**60)]
    assert copied(values, "u8").tolist() == [2**60 + 2**36 + 1, 0]
    assert copied(values[0] * 1j, "c8").item() == (2.0**60 + 2.0**37) * 1j


@pytest.mark.parametrize(
    ("value", "dtype", "clamped"),
    [
        (300, "u1", 255),
        (-1, "u8", 0),
        (2**63, "i8", 2**63 - 1),
        (-(10**30), "i2", -32768),
        (65520, "f2", 65504),
        (2**200, "f4", float(np.finfo("f4").max)),
        (-(10**5000), "f8", float(np.finfo("f8").min)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_int_that_does_not_fit_is_refused_unless_saturating(value, dtype, clamped):
    dst = np.ones(2, dtype)
    for call in (
        lambda **keywords: ndmove.fill(dst, value, **keywords),
        lambda **keywords: ndmove.copy(dst, [value, value], **keywords),
        lambda **keywords: ndmove.scatter(dst, value, 0, [0, 1], **keywords),
        lambda **keywords: ndmove.copy_batch([dst], [value], **keywords),
    ):
        dst[:] = 1
        with pytest.raises(OverflowError, match="does not fit in"):
            call()
        assert dst.tolist() == [1, 1]
        call(saturate=True)
        assert dst.tolist() == [clamped] * 2


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(float, "f64"), (int, "i64"), (complex, "c128"), (bool, "bool"), (np.longlong, "i64")],
)
def test_builtin_types_are_dtypes(dtype, name):
    assert ndmove.empty(1, dtype, device="cpu").dtype == name


def test_the_default_device_is_chosen_at_each_call(monkeypatch):
    ndmove.empty(1, "u8")
    monkeypatch.setenv("NDM_BACKEND", "cuda:999")
    with pytest.raises(RuntimeError, match="ndm_open"):
        ndmove.empty(1, "u8")
    monkeypatch.setenv("NDM_BACKEND", "cpu")
    assert ndmove.empty(1, "u8").device == "cpu"


def test_a_jax_array_is_read_but_never_written():
    jax = pytest.importorskip("jax")
    values = jax.numpy.arange(3.0)
    assert copied(values, "i4").tolist() == [0, 1, 2]
    assert ndmove.empty(1, jax.numpy.bfloat16, device=jax.devices("cpu")[0]).device == "cpu"
    with pytest.raises(ValueError, match="must not change"):
        ndmove.fill(values, 7)
    assert values.tolist() == [0, 1, 2]


class Three:
    def __index__(self):
        return 3


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8", "f4", "f8", "c8", "?"])
@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize(
    "items",
    [
        [np.int64(300), np.int64(-1)],
        [np.int64(2**62 + 2**38 + 1), np.float32(0.5), 7, True],
        [np.uint64(2**64 - 1), np.int8(-1), Three(), Fraction(1, 3)],
        [np.array([300, 2**53 + 1]), np.array([1.5, np.nan], ml_dtypes.bfloat16), [1, 2.5]],
        [np.array([300, -1]), np.array([1, 2])],
        [2**70, np.float32(1)],
        [2**63 + 1, 1],
        [300, 1j],
        [2**53 + 1, 1.5],
        collections.deque([300, 1]),
        collections.UserList([collections.UserList([300, 1])]),
    ],
)
def test_each_item_of_a_sequence_counts_as_it_would_alone(items, dtype, saturate):
    shape = (len(items), *np.shape(items[0]))
    try:
        want = np.array([copied(item, dtype, shape[1:], saturate=saturate) for item in items])
    except OverflowError:
        with pytest.raises(OverflowError):
            copied(items, dtype, shape, saturate=saturate)
    else:
        assert copied(items, dtype, shape, saturate=saturate).tobytes() == want.tobytes()


def test_a_list_is_refused_if_an_item_would_be():
    masked, endless = np.ma.array([1, 2], mask=[0, 1]), []
    endless += [endless, endless]
    for items in ([masked, masked], [masked, [1, 2]]):
        with pytest.raises(TypeError, match="masked"):
            copied(items, "f4", (2, 2))
    with pytest.raises(ValueError, match="nested"):
        copied(endless, "f4", 2)


def test_a_new_tensor_keeps_what_python_values_mean():
    assert ndmove.to_host(True).dtype == "bool"
    assert np.asarray(ndmove.to_host([2**63 + 1, 1])).tolist() == [2**63 + 1, 1]
    with pytest.raises(OverflowError, match="64 bits"):
        ndmove.to_host([2**63 + 1, -1])
    with pytest.raises(TypeError, match="dtype is None"):
        ndmove.empty(1, None)


@pytest.mark.parametrize("index", [Three(), [Three()]])
def test_an_index_may_be_anything_with_an_index_method(index):
    dst = np.zeros(np.shape(index))
    ndmove.index_select(dst, [5, 6, 7, 8], 0, index)
    assert dst == 8


JAX_ARRAYS = """
import jax, ndmove, numpy, pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
split = NamedSharding(Mesh(jax.devices(), "x"), PartitionSpec("x"))
values = jax.numpy.arange(4)
for src in (jax.device_put(values, split), values.astype("int4"), values.astype("float8_e4m3fnuz")):
    assert numpy.asarray(ndmove.to_host(src, "f32")).tolist() == [0, 1, 2, 3]
with pytest.raises(jax.errors.TracerArrayConversionError):
    jax.jit(ndmove.to_host)(values)
values.delete()
with pytest.raises(RuntimeError, match="deleted"):
    ndmove.to_host(values)
"""


def test_numpy_converts_what_jax_cannot_export():
    pytest.importorskip("jax")
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", JAX_ARRAYS], env=os.environ | settings, check=True)
