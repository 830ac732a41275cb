"""Dtypes that ndmove lacks, which it moves as bytes."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from torch_support import on_each_device, torch

import ndmove

RECORD = np.dtype([("tag", "u1"), ("value", "f4"), ("name", "S2", 3)])
NUMPY_DTYPES = ["M8[ns]", "m8[s]", "g", "G", "S1", "S5", "U2", "U3", "V16", ">f4", RECORD]
NUMPY_DTYPES += [ml_dtypes.int4, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fnuz]
TORCH_DTYPES = ["float8_e4m3fnuz", "complex32", "bits8", "bits16", "bits4x2", "uint4", "int2"]
WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32}
ROWS, PLACES = [3, 0, 3, 1], np.array([[4, 0, 0], [1, 2, 1]])

# Each takes two arrays of 4 x 5.
CALLS = {
    "copy": lambda d, s: ndmove.copy(d.T, s.T),
    "broadcast": lambda d, s: ndmove.copy(d[:, 1::2], s[1, :2]),
    "one element": lambda d, s: ndmove.copy(d, s[1, 2, ...]),
    "overlap": lambda d, s: ndmove.copy(d[1:], d[:-1]),
    "window": lambda d, s: ndmove.copy_window(d, [2, 1], s, np.array([1, 3]), (2, 3), index_base=1),
    "origin": lambda d, s: ndmove.copy_window(d[0], None, s[0], 2, 3),
    "batch": lambda d, s: ndmove.copy_batch(iter([d[0], d[1:, 2]]), iter([s[3], s[:3, 0]])),
    "index_select": lambda d, s: ndmove.index_select(d[:, :4], s, -1, ROWS),
    "padding": lambda d, s: ndmove.index_select(d, s, 0, [0, -1, 9, 2], index_mode="skip"),
    "gather": lambda d, s: ndmove.gather(d[:2, :3], s, -1, PLACES),
    "index_copy": lambda d, s: ndmove.index_copy(d, s, -2, ROWS),
    "scatter": lambda d, s: ndmove.scatter(d, s[:2, :3], 1, PLACES),
    "no entries": lambda d, s: ndmove.scatter(d[0], s[0, :0], 0, []),
    "move": lambda d, s: ndmove.move(
        d, s, dst_index=(ROWS, [1, 2, 1, 0]), src_index=ndmove.Flat([19, 7, 0, 5], 2), clear=True
    ),
    "offsets": lambda d, s: ndmove.move(d, s, offsets=[0, 2, 2, 3, 4]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def random_bytes(size):
    return np.random.default_rng(size).integers(256, size=(2, 4, 5, size), dtype="u1")


def expected(call, both):
    """Where the elements go, as the same call moves their numbers. 0 stands for zero bits."""
    numbers = np.arange(1, 41).reshape(2, 4, 5)
    call(*numbers)
    elements = both.reshape(40, -1)
    return np.concatenate([elements[:1] * 0, elements])[numbers].tobytes()


@each_call
@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=lambda dtype: str(np.dtype(dtype))[:14])
def test_numpys_dtypes_move_as_bytes(dtype, call):
    both = random_bytes(np.dtype(dtype).itemsize)
    want = expected(call, both)
    call(*both.view(dtype)[..., 0])
    assert both.tobytes() == want


@each_call
def test_a_field_moves_without_its_neighbours(call):
    both = random_bytes(11)
    want = both.copy()
    want[..., 1:9].flat = np.frombuffer(expected(call, both[..., 1:9]), "u1")
    call(*both.view([("tag", "u1"), ("when", "M8[s]"), ("more", "u2")])[..., 0]["when"])
    assert both.tobytes() == want.tobytes()


@on_each_device
@each_call
@pytest.mark.parametrize("name", [*TORCH_DTYPES, "float8_e8m0fnu", "float4_e2m1fn_x2"])
def test_pytorchs_dtypes_move_as_bytes(name, call, device):
    dtype = getattr(torch, name)
    both = random_bytes(dtype.itemsize)
    tensor = torch.tensor(both, device=device)
    call(*(each.squeeze(-1).view(dtype) for each in tensor.view(WORDS[dtype.itemsize])))
    assert tensor.cpu().numpy().tobytes() == expected(call, both)


class Relabelled:
    """Exports an array under another of DLPack's types."""

    def __init__(self, array, code, bits, lanes=1, is_padded=False):
        self.array, self.type, self.is_padded = array, code | bits << 8 | lanes << 16, is_padded

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None, max_version=None):
        capsule = self.array.__dlpack__(max_version=(1, 0))
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
        ctypes.c_uint64.from_address(address + 24).value |= 4 * self.is_padded
        ctypes.c_uint32.from_address(address + 52).value = self.type
        return capsule


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("u1", (11, 8)),
        ("u4", (5, 32)),
        ("u2", (13, 8, 2)),
        ("u1", (0, 4, 2)),
        ("u1", (17, 4, 1, True)),
        ("c16", (2, 128)),
    ],
)
def test_dlpacks_types_move_as_bytes(words, label):
    dst, src = random_bytes(np.dtype(words).itemsize).view(words)[..., 0]
    ndmove.index_select(Relabelled(dst, *label), Relabelled(src, *label), 0, ROWS)
    assert dst.tobytes() == src[ROWS].tobytes()


@on_each_device
def test_an_8_bit_float_is_the_same_in_every_library(device):
    src, dst = np.arange(256, dtype="u1"), np.zeros(256, "u1")
    between = torch.empty(256, dtype=torch.float8_e4m3fnuz, device=device)
    ndmove.copy(between, src.view(ml_dtypes.float8_e4m3fnuz))
    assert between._version == 1
    ndmove.copy(Relabelled(dst, 11, 8), between)
    assert dst.tolist() == src.tolist()


def test_a_batch_may_mix_dtypes():
    names, numbers = np.zeros(2, "U3"), np.zeros(2)
    ndmove.copy_batch([numbers, names], [[1, 2], np.array(["one", "two"])])
    assert (names.tolist(), numbers.tolist()) == (["one", "two"], [1, 2])


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_a_conjugated_view_gives_its_values():
    src = torch.tensor([1.0, 2]).half().view(torch.complex32)
    dst = torch.empty_like(src)
    ndmove.copy(dst, src.conj())
    assert dst.view(torch.half).tolist() == [1, -2]
    with pytest.raises(ValueError, match="conjugated"):
        ndmove.copy(dst.conj(), src)
    with pytest.raises(BufferError, match="requires grad"):
        ndmove.copy(dst, src.requires_grad_())


def as_torch(array, name):
    return torch.from_numpy(array).view(getattr(torch, name))


FNUZ = "float8_e4m3fnuz"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d, s: ndmove.copy(d.view("M8[s]"), s.view("M8[ms]")), "same dtype"),
        (lambda d, s: ndmove.copy(d.view("M8[s]"), s.view("i8")), "same dtype"),
        (lambda d, s: ndmove.copy(d.view("i8"), s.view("M8[s]")), "same dtype"),
        (lambda d, s: ndmove.copy(d.view("S4"), s.view("S2")[:4]), "same dtype"),
        (lambda d, s: ndmove.copy(d.view(">f4"), s.view("<f4")), "same dtype"),
        (lambda d, s: ndmove.copy(d.view("m8[s]"), 0), "same dtype"),
        (lambda d, s: ndmove.copy(as_torch(d, FNUZ), as_torch(s, "float8_e5m2fnuz")), "same dtype"),
        (lambda d, s: ndmove.copy(as_torch(d, "uint4"), s), "same dtype"),
        (lambda d, s: ndmove.copy(d, as_torch(s, FNUZ)), "same dtype"),
        (lambda d, s: ndmove.copy(Relabelled(d, 11, 8), Relabelled(s, 13, 8)), "same dtype"),
        (lambda d, s: ndmove.copy_batch([d[:8], d[8:].view("S1")], [s[:8], s[8:]]), r"srcs\[1\]"),
        (lambda d, s: ndmove.copy(Relabelled(d, 0, 4), Relabelled(s, 0, 4)), "no whole words"),
        (
            lambda d, s: ndmove.copy(*[Relabelled(x.view("u8"), 3, 64) for x in (d, s)]),
            "references",
        ),
        (lambda d, s: ndmove.index_add(d.view("m8[s]"), s.view("m8[s]"), 0, [0, 1]), "dtypes"),
        (lambda d, s: ndmove.move(as_torch(d, FNUZ), as_torch(s, FNUZ), weight=2), "lacks"),
        (lambda d, s: ndmove.move(as_torch(d, FNUZ), as_torch(s, FNUZ), reduction="max"), "lacks"),
        (lambda d, s: ndmove.copy(*[x.view("u1,u1,u2")[["f0", "f2"]] for x in (d, s)]), "gaps"),
    ],
)
def test_anything_but_a_move_into_the_same_dtype_is_refused(call, words):
    dst = np.zeros(16, "u1")
    with pytest.raises(TypeError, match=words):
        call(dst, np.ones(16, "u1"))
    assert not dst.any()


@pytest.mark.parametrize("dtype", [object, [("a", "i4"), ("b", object)], "T"])
def test_object_references_are_refused(dtype):
    dst = np.zeros(2, dtype)
    with pytest.raises(TypeError, match="object references"):
        ndmove.copy(dst, np.ones(2, dtype))
    assert dst.tolist() == np.zeros(2, dtype).tolist()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d, s: ndmove.index_copy(d, s, 1, [0, 1, 2]), ValueError, "rank 1"),
        (lambda d, s: ndmove.move(d, s[:1], dst_index=([0], [1])), ValueError, "rank 1"),
        (lambda d, s: ndmove.index_copy(d, s, 0, [0, 1, 3]), IndexError, "3"),
        (lambda d, s: ndmove.scatter(d, s, 0, [0, 1, 3]), IndexError, "3"),
        (lambda d, s: ndmove.copy(np.broadcast_to(d, 3), s), ValueError, "read-only"),
    ],
)
def test_the_usual_checks_hold(call, error, words):
    dst = np.zeros(3, "S3")
    with pytest.raises(error, match=words):
        call(dst, np.array([b"one", b"two", b"six"]))
    assert dst.tobytes() == bytes(9)
