"""Threads, forks, and the interpreter's exit."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import ndmove


def test_a_tensor_outlives_its_thread():
    made = []
    thread = threading.Thread(target=lambda: made.append(ndmove.to_device(np.arange(5), "i8")))
    thread.start()
    thread.join()
    assert np.from_dlpack(ndmove.to_host(made.pop())).tolist() == [0, 1, 2, 3, 4]


def test_other_threads_run_during_a_call():
    dst, src = np.zeros((4096, 4096), np.uint8), np.ones((4096, 4096), np.float16).T
    seen_halfway = threading.Event()

    def copy_until_seen():
        for _ in range(200):
            ndmove.fill(dst, 0)
            ndmove.copy(dst, src)
            if seen_halfway.is_set():
                return

    thread = threading.Thread(target=copy_until_seen)
    thread.start()
    while thread.is_alive():
        first, last = dst.flat[:: dst.size - 1]  # one read, with the GIL held
        if first != last:
            seen_halfway.set()
    assert seen_halfway.is_set()


def test_sync_raises_the_bad_index_of_a_thread_that_has_ended():
    thread = threading.Thread(
        target=lambda: ndmove.index_add(np.zeros(3), 1, 0, [7], asynchronous=True)
    )
    thread.start()
    thread.join()
    ndmove.trim()
    with pytest.raises(IndexError, match="value 7"):
        ndmove.sync()
    ndmove.sync()


def test_threads_that_call_and_sync_at_once_get_right_results():
    arrays = [np.arange(300 * 300).reshape(300, 300) + k for k in range(6)]

    def transpose(array):
        for _ in range(61):
            ndmove.copy(array, array.T)
            ndmove.sync()

    want = [array.T.copy() for array in arrays]
    threads = [threading.Thread(target=transpose, args=(array,)) for array in arrays]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.array_equal(arrays, want)


def test_set_threads_holds_for_every_thread():
    usual, seen = ndmove.get_threads(), []
    ndmove.set_threads(usual + 3)
    thread = threading.Thread(target=lambda: seen.append(ndmove.get_threads()))
    thread.start()
    thread.join()
    ndmove.set_threads(None)
    assert (seen, ndmove.get_threads()) == ([usual + 3], usual)


DAEMONS = """
import threading, time, ndmove, numpy
def work():
    while True:
        array = numpy.ones((1500, 1500))
        ndmove.copy(ndmove.to_device(array), array.T)
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.3 if ndmove.empty(1, "u8").device == "cpu" else 1)
"""


def test_the_interpreter_exits_while_daemon_threads_are_in_calls():
    for _ in range(4):
        assert subprocess.run([sys.executable, "-c", DAEMONS], timeout=60).returncode == 0
