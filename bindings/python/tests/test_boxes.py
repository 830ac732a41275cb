"""copy_window and copy_batch against NumPy's slices."""

import sys

import numpy as np
import pytest

import ndmove


@pytest.mark.parametrize(
    "as_start", [tuple, lambda start: np.array(start[::-1], np.uint8)[::-1]], ids=["tuple", "array"]
)
def test_a_window_is_a_slice_of_each_array(as_start):
    src = np.arange(70.0).reshape(7, 10).T
    got, want = np.zeros((6, 8), np.float16), np.zeros((6, 8), np.float16)
    ndmove.copy_window(got, as_start([1, 5]), src, as_start([6, 2]), (4, 3))
    want[1:5, 5:8] = src[6:10, 2:5]
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize(
    ("start", "keywords", "want"),
    [
        (None, {}, [0, 100]),
        (1, {}, [100, -56]),
        ([2], {"index_base": 1, "saturate": True}, [100, 127]),
        ([9], {"index_mode": "clamp", "saturate": True}, [127, 127]),
        ([3], {"index_mode": "wrap"}, [0, 100]),
        ([-1], {"index_mode": "skip"}, [7, 7]),
    ],
)
def test_a_start_follows_the_indexing_keywords(start, keywords, want):
    dst = np.full(2, 7, np.int8)
    ndmove.copy_window(dst, None, np.arange(0, 400, 100), start, 2, **keywords)
    assert dst.tolist() == want


@pytest.mark.parametrize(
    ("start", "extent", "error", "words"),
    [
        ((0, 3), (2, 2), IndexError, "dst_start has value 3"),
        ((-1, 0), (2, 2), IndexError, "dst_start has value -1"),
        ((0,), (2, 2), ValueError, "dst_start"),
        ((0,) * 65, (2, 2), ValueError, "dst_start has 65 axes"),
        (np.zeros(2), (2, 2), TypeError, "dst_start"),
        ((0, 0.5), (2, 2), TypeError, "integer"),
        (None, (2,), ValueError, "extent has 1 entries, but dst has 2 axes"),
        (None, (2, 5), ValueError, "extent"),
    ],
)
def test_a_refused_window_writes_nothing(start, extent, error, words):
    dst = np.zeros((4, 4))
    with pytest.raises(error, match=words):
        ndmove.copy_window(dst, start, np.ones((4, 4)), None, extent)
    assert not dst.any()


def test_an_asynchronous_window_leaves_its_bad_start_for_sync():
    ndmove.copy_window(np.zeros(4), None, np.ones(4), [3], [2], asynchronous=True)
    with pytest.raises(IndexError, match="src_start has value 3"):
        ndmove.sync()


def test_a_batch_reads_every_source_first():
    array, narrow = np.arange(0, 1200, 100).reshape(3, 4), np.zeros((2, 3), np.int8)
    want = array[::-1].copy()
    dsts, srcs = [array[0], array[2], narrow], (array[2], array[0], array[0, :3])
    ndmove.copy_batch(dsts, srcs, saturate=True)
    assert array.tolist() == want.tolist()
    assert narrow.tolist() == [[0, 100, 127]] * 2


def test_a_batch_takes_iterables_of_any_length():
    src, dst = np.arange(6000).reshape(2000, 3), np.zeros((2000, 3), np.float32)
    ndmove.copy_batch([], [])
    ndmove.copy_batch(iter(dst), reversed(src))
    assert dst.tolist() == src[::-1].tolist()


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("second", "more_srcs", "error", "words"),
    [
        (slice(2, 4), [], ValueError, "dsts has 2 entries, but srcs has 1"),
        (slice(2, 4), [None], TypeError, r"srcs\[1\] is of"),
        (slice(2, 4), [np.ones(3)], ValueError, "shape"),
        (slice(1, 3), [np.ones(2)], ValueError, "dsts"),
    ],
)
def test_a_refused_batch_writes_and_keeps_nothing(second, more_srcs, error, words, asynchronous):
    dst, src = np.zeros(4), np.ones(2)
    references = sys.getrefcount(src)
    with pytest.raises(error, match=words):
        ndmove.copy_batch([dst[:2], dst[second]], [src, *more_srcs], asynchronous=asynchronous)
    assert not dst.any()
    assert sys.getrefcount(src) == references
