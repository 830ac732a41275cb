"""compare, digest and assert_same_bits, against NumPy and xxhash, on the CPU and the GPU."""

import os
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import ndmove
from ndmove.testing import assert_same_bits

# In the order of their numbers in ndmove.h, from 1.
DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"),
    *("complex64", "complex128", "float8_e8m0fnu"),
]


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    """Unlike gpu_support, it needs no framework on the GPU."""
    try:
        ndmove.empty(1, "u8", device=request.param)
    except RuntimeError as reason:
        if os.environ.get("NDM_REQUIRE_GPU"):
            raise
        pytest.skip(str(reason))
    return lambda array: ndmove.to_device(array, device=request.param)


def random_bits(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, size, np.uint8)
    return data.view(dtype).reshape(shape)


def reference_digest(array):
    hash_of = pytest.importorskip("xxhash").xxh64_intdigest
    data = array.tobytes()
    total = sum(hash_of(data[at : at + 256], seed=at // 256) for at in range(0, len(data), 256))
    words = DTYPES.index(array.dtype.name) + 1, *array.shape, total % 2**64
    return hash_of(struct.pack(f"<{len(words)}Q", *words))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_digest_is_the_documented_function(place, dtype):
    for shape in [(), (0, 3), (1,), (7, 5), (256,), (3, 101, 211)]:
        array = random_bits(shape, dtype)
        assert ndmove.digest(place(array)) == reference_digest(array)


def test_the_digest_has_its_pinned_values(place):
    numbers = np.arange(6, dtype=np.int32)
    assert ndmove.digest(place(numbers.reshape(2, 3))) == 0xE19E33F665D593CF
    assert ndmove.digest(place(numbers.reshape(3, 2))) == 0x074AEA68997B1161
    assert ndmove.digest(1.0) == 0x7916C44BD54DF117


@pytest.mark.parametrize("dtype", DTYPES)
def test_differences_are_counted_and_the_first_is_described(place, dtype):
    a = random_bits((40, 50), dtype)
    a[3, 7] = 1
    b = a.copy()
    b[3, 7] = 0 if dtype == "bool" else 2
    b[30:].view(np.uint8)[:, :: a.itemsize] ^= 1
    values = (127, 128) if dtype == "float8_e8m0fnu" else (a[3, 7].item(), b[3, 7].item())
    for pair in (place(a), place(b)), (a, place(b)), (place(a), b):
        found = ndmove.compare(*pair)
        assert found
        assert (found.count, found.first) == (501, (3, 7))
        assert (found.a_value, found.b_value) == values
        assert type(found.a_value) is type(values[0])
        assert found.a_bits == int.from_bytes(a[3, 7:8].tobytes(), "little")
        assert found.b_bits == int.from_bytes(b[3, 7:8].tobytes(), "little")
        assert str(found) == found.text
        assert found.text.startswith("501 of 2000 elements differ")


@pytest.mark.parametrize(
    ("dtype", "a", "b"),
    [
        *((f"int{bits}", -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)),
        ("uint64", 2**64 - 1, 0),
    ],
)
def test_integers_keep_their_whole_range(place, dtype, a, b):
    found = ndmove.compare(place(np.array(a, dtype)), place(np.array(b, dtype)))
    assert (found.first, found.a_value, found.b_value, found.max_ulps) == ((), a, b, abs(a - b))


def test_a_complex_value_has_both_parts(place):
    found = ndmove.compare(place(np.array([1 + 2j])), place(np.array([1 - 2j])))
    assert (found.a_value, found.b_value) == (1 + 2j, 1 - 2j)
    assert found.a_bits == 0x4000000000000000_3FF0000000000000


@pytest.mark.parametrize("shape", [(), (0, 2), (33, 9)])
def test_equal_arrays_have_no_first_difference(place, shape):
    array = random_bits(shape, "float16")
    found = ndmove.compare(place(array), place(array))
    assert not found
    assert found == ndmove.Difference(0, 0, found.text)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("towards", [-np.inf, np.inf])
def test_ulps_are_steps_of_nextafter(place, dtype, towards):
    limits = np.finfo(dtype)
    for start in (1, -2, 1000, limits.tiny, 3 * limits.smallest_subnormal, 0):
        a = b = np.full(5, start, dtype)
        for steps in range(1, 8):
            b = np.nextafter(b, np.array(towards, dtype))
            assert ndmove.compare(place(a), place(b)).max_ulps == steps


def test_zeros_and_nans_differ_by_their_bits(place):
    def found(a, b):
        result = ndmove.compare(place(np.float32([a])), place(np.float32([b])))
        return result.count, result.max_ulps

    assert found(0.0, -0.0) == found(np.nan, -np.nan) == (1, 0)
    assert found(np.nan, np.nan) == (0, 0)
    assert found(np.nan, 1) == (1, 2**64 - 1)
    assert found(np.finfo("f4").max, np.inf) == (1, 1)


def packed_field(array):
    records = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.byteswap().view(array.dtype.newbyteorder()),
        packed_field,
        memoryview,
        np.ma.array,
        lambda array: ndmove.Bits(array.view("u8"), "f64"),
        list,
    ],
)
def test_an_array_counts_as_a_clean_copy_of_it(place, disguise):
    array = random_bits((6, 50), "float64")
    array.view("u8")[0, 0] = 0x7FF0000000000001  # arithmetic would change a signalling NaN
    assert ndmove.compare(disguise(array), place(array)).count == 0
    assert ndmove.digest(disguise(array)) == ndmove.digest(place(array))


@pytest.mark.parametrize("given", [True, 3, 2**63, 0.1, 1j, [], [[1, 2]], [1, 0.5], np.float32(1)])
def test_numbers_and_lists_have_numpys_dtype(given):
    assert ndmove.digest(given) == ndmove.digest(np.array(given))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (np.ones(2, np.longdouble), "lacks"),
        ([np.longdouble(1)], "lacks"),
        (np.ones(2, ml_dtypes.int4), "lacks"),
        (np.ones(2, ml_dtypes.float8_e4m3fnuz), "lacks"),
        (np.ones(2, "datetime64[s]"), "lacks"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (None, "no array of numbers"),
    ],
)
def test_what_has_no_exact_dtype_is_refused(given, words):
    with pytest.raises(TypeError, match=f"^array .*{words}"):
        ndmove.digest(given)
    with pytest.raises(TypeError, match=f"^b .*{words}"):
        ndmove.compare(np.ones(2), given)
    with pytest.raises(TypeError, match=f"^actual .*{words}"):
        assert_same_bits(given, given)


@pytest.mark.parametrize(
    ("other", "error", "words"),
    [
        (np.zeros(3, "i4"), TypeError, "has dtype f32, but .* has i32"),
        ([0.0, 0.0, 0.0], TypeError, "has dtype f32, but .* has f64"),
        (np.zeros((1, 3), "f4"), ValueError, r"has shape \(3,\), but .* has \(1, 3\)"),
        (np.zeros(1, "f4"), ValueError, r"has shape \(3,\), but .* has \(1,\)"),
    ],
)
def test_nothing_is_cast_or_broadcast(place, other, error, words):
    zeros = place(np.zeros(3, "f4"))
    with pytest.raises(error, match=f"^a {words}"):
        ndmove.compare(zeros, other)
    with pytest.raises(AssertionError, match=f"^actual {words}"):
        assert_same_bits(zeros, other)


def test_the_assertion_says_where_and_hides_its_frame(place):
    assert_same_bits(place(np.float32([1, np.nan])), np.float32([1, np.nan]))
    with pytest.raises(AssertionError, match=r"1 of 2 .*\(0x80000000\) and 0 ") as caught:
        assert_same_bits(place(np.float32([1, -0.0])), np.float32([1, 0]))
    assert [entry.path.name for entry in caught.traceback.filter(caught)] == ["test_checking.py"]


def test_the_assertion_imports_no_framework():
    program = """
import sys, ndmove.testing
ndmove.testing.assert_same_bits(ndmove.to_host(1.5), 1.5)
print(*sys.modules.keys() & {"numpy", "torch", "pytest", "unittest"})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "\n", done.stderr
