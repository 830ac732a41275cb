"""Errors and ownership."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import ndmove


class OldProducer:
    """From before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class NoCapsule(OldProducer):
    def __dlpack__(self, stream=None):
        return 5


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: ndmove.index_add(a, a[:2], 0, np.array([0, 9])), IndexError, "9 at position 1"),
        (lambda a: ndmove.copy(a, np.ones(3)), ValueError, "does not broadcast"),
        (lambda a: ndmove.copy(frozen(a[:]), a + 1), ValueError, "read-only"),
        (lambda a: ndmove.gather(a, a, 1, np.zeros(4, int)), ValueError, "axis 1"),
        (lambda a: ndmove.gather(a, a, 0, a), TypeError, "not an integer"),
        (lambda a: ndmove.gather(a, a, 0, a, index_mode="clip"), ValueError, "'clip'"),
        (lambda a: ndmove.copy(a, {1, 2, 3, 4}), TypeError, "src is of <class 'set'>"),
        (lambda a: ndmove.copy(a), TypeError, "missing the argument 'src'"),
        (lambda a: ndmove.copy(a, a, True), TypeError, "at most 2 positional"),
        (lambda a: ndmove.copy(a, a, src=a), TypeError, "multiple values for argument 'src'"),
        (lambda a: ndmove.copy(a, a, axis=0), TypeError, "unexpected keyword argument 'axis'"),
        (lambda a: ndmove.gather(a, a, 2**32, [0] * 4), OverflowError, "axis"),
        (lambda a: ndmove.set_threads(-1), ValueError, "threads is -1"),
        (lambda a: ndmove.copy(a, NoCapsule(a)), TypeError, "capsule"),
        (lambda a: ndmove.copy(a, a, stream="default"), TypeError, "stream"),
        (lambda a: ndmove.copy(a, a, stream=-1), ValueError, "stream"),
        (lambda a: ndmove.fill(a, "1"), TypeError, "str"),
        (lambda a: ndmove.fill(a, 2**1024), OverflowError, "does not fit in f64"),
        (lambda a: ndmove.to_host(a, "f128"), TypeError, "f128"),
        (lambda a: ndmove.to_device(a, device="cuda:999"), RuntimeError, "ndm_open"),
        (lambda a: ndmove.empty((2, -1), "f32", device="cpu"), ValueError, "negative"),
        (lambda a: ndmove.empty((1,) * 65, "f32"), ValueError, "65"),
        (lambda a: ndmove.empty(2**58, "f32", device="cpu"), MemoryError, "bytes"),
        (lambda a: ndmove.Tensor(), TypeError, "cannot create"),
    ],
)
def test_errors_are_ordinary_and_lose_nothing(call, error, words):
    array = np.arange(4.0)
    references = sys.getrefcount(array)
    with pytest.raises(error, match=words):
        call(array)
    gc.collect()
    assert array.tolist() == [0, 1, 2, 3]
    assert sys.getrefcount(array) == references


def test_sync_raises_a_deferred_index_error_once():
    array = np.zeros(3)
    ndmove.index_add(array, np.ones(1), 0, np.array([3]), asynchronous=True)
    with pytest.raises(IndexError, match="value 3"):
        ndmove.sync()
    ndmove.sync()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_old_and_read_only_producers_are_read_and_let_go(asynchronous):
    dst, src = np.zeros(3), np.arange(3)
    alive = weakref.ref(src)
    ndmove.copy(OldProducer(dst), OldProducer(src), asynchronous=asynchronous)
    ndmove.index_add(dst, frozen(src), 0, src, asynchronous=asynchronous)
    del src
    assert dst.tolist() == [0, 2, 4]
    assert alive() is None


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
@pytest.mark.parametrize("dtype", ["f16", "float16", np.float16, np.dtype("f2")])
def test_a_tensor_is_shared_with_its_consumer(shape, dtype):
    tensor = ndmove.empty(shape, dtype, device="cpu")
    assert repr(tensor) == f"ndmove.Tensor(shape={shape}, dtype='f16', device='cpu')"
    assert tensor.__dlpack_device__() == (1, 0)
    ndmove.fill(tensor, 1)
    shared, copied = np.from_dlpack(tensor), np.from_dlpack(tensor, copy=True)
    old = np.from_dlpack(OldProducer(tensor))
    ndmove.fill(tensor, 2)
    del tensor
    assert shared.shape == shape
    assert (shared == 2).all()
    assert (old == 2).all()
    assert (copied == 1).all()


def test_an_export_that_cannot_be_made():
    tensor = ndmove.empty(1, "u8", device="cpu")
    with pytest.raises(BufferError, match="without a copy"):
        tensor.__dlpack__(dl_device=(2, 0), copy=False)
    with pytest.raises(BufferError, match="10"):
        tensor.__dlpack__(dl_device=(10, 0))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_100000_imports_and_exports_leak_nothing():
    array = np.arange(16.0)

    def rounds(count):
        for number in range(count):
            tensor = ndmove.to_host(array)
            tensor.__dlpack__(max_version=(1, 0) if number % 2 else None)  # never consumed
            ndmove.copy(array, np.from_dlpack(tensor), asynchronous=number % 2)

    rounds(2000)
    references, resident = sys.getrefcount(array), resident_bytes()
    rounds(100_000)
    assert sys.getrefcount(array) == references
    assert resident_bytes() - resident < 800_000  # half of the least that malloc gives, each round


def test_the_module_needs_no_framework():
    code = (
        "import ndmove, sys; ndmove.fill(ndmove.empty(3, 'i8'), 1); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
