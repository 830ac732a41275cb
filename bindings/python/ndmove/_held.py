"""Keeps the operands of asynchronous calls alive, and orders calls that share host memory."""

import os
import sys
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Any, NamedTuple

import ndmove
from ndmove._frameworks import framework_of

# A host that runs ahead of the GPU waits for its oldest call past either of these. Memory that the
# program still has a use for costs nothing to hold, and does not count. Nor does the latest
# call's, which may be a temporary view of a table whose owner cannot be seen.
MAX_CALLS = 1024
MAX_ABANDONED_BYTES = 1 << 30

Span = tuple[int, int, bool]  # the first byte, the one past the last, and whether they are written
Operand = tuple[Any, object, Span]  # an array, its capsule or None, and its span


@dataclass(slots=True)
class _Memory:
    owner: Any
    framework: str | None
    capsule: object  # only if the owner alone may not keep the memory
    start: int
    size: int
    calls: int = 0

    def is_abandoned(self) -> bool:
        if self.framework == "torch":
            return bool(sys.modules["torch"]._C._storage_Use_Count(self.owner._cdata) <= 1)
        # This record and the argument refer to it, and a capsule may.
        return sys.getrefcount(self.owner) <= 2 + (self.capsule is not None)


class _Call(NamedTuple):
    number: int
    event: object
    keys: list[tuple[int, int]]
    spans: list[Span]


# For each stream with unfinished calls, those in order. The extension looks whether it is empty.
queues: dict[int | None, deque[_Call]] = {}
_memories: dict[tuple[int, int], _Memory] = {}
_numbers = count()
_lock = threading.RLock()  # a finalizer may call ndmove
_inherited: list[object] = []  # a forked child must not run deleters that call CUDA


def _forget_all() -> None:
    global _lock
    _lock = threading.RLock()
    _inherited.extend([*queues.values(), *_memories.values()])
    queues.clear()
    _memories.clear()


os.register_at_fork(after_in_child=_forget_all)


def _stream_key(stream: int | None) -> int | None:
    """The handle 2 stands for another stream on each thread."""
    return -threading.get_native_id() if stream == 2 else stream


def _find_memory(array: Any, capsule: object, span: Span) -> _Memory:
    framework = framework_of(type(array))
    if framework is None:
        return _Memory(array, None, capsule, span[0], span[1] - span[0])
    if framework == "torch":
        storage = array.untyped_storage()
        return _Memory(storage, framework, None, storage.data_ptr(), storage.nbytes())
    if framework_of(type(array.base)):
        return _find_memory(array.base, None, span)
    start = array.data.ptr if framework == "cupy" else array.__array_interface__["data"][0]
    return _Memory(array, framework, None, start, array.nbytes)


def _enlist(array: Any, capsule: object, span: Span) -> tuple[int, int]:
    memory = _find_memory(array, capsule, span)
    key = id(memory.owner), memory.start
    _memories.setdefault(key, memory).calls += 1
    return key


def _pop_finished(stream: int | None, dropped: list[_Memory]) -> None:
    calls = queues.get(stream)
    while calls and ndmove._ndmove._event_is_done(calls[0].event):
        for key in calls.popleft().keys:
            _memories[key].calls -= 1
            if _memories[key].calls == 0:
                dropped.append(_memories.pop(key))
    if not calls:
        queues.pop(stream, None)


def release_finished() -> None:
    dropped: list[_Memory] = []  # deleters run when this goes, outside the lock
    with _lock:
        for stream in list(queues):
            _pop_finished(stream, dropped)


def _call_to_wait_for(latest: _Call) -> _Call | None:
    with _lock:
        is_over = sum(map(len, queues.values())) > MAX_CALLS
        if not is_over and sum(each.size for each in _memories.values()) > MAX_ABANDONED_BYTES:
            sizes = {each.start: each.size for each in _memories.values() if each.is_abandoned()}
            for _, start in latest.keys:
                sizes.pop(start, None)
            is_over = sum(sizes.values()) > MAX_ABANDONED_BYTES
        return min(calls[0] for calls in queues.values() if calls) if is_over else None


def hold(stream: int, event: object, operands: list[Operand]) -> None:
    """Keeps the operands of a call on `stream` until `event` is done."""
    if ndmove._ndmove._event_is_done(event):
        return
    with _lock:
        keys = [_enlist(*operand) for operand in operands]
        call = _Call(next(_numbers), event, keys, [span for _, _, span in operands])
        queues.setdefault(_stream_key(stream), deque()).append(call)
    while oldest := _call_to_wait_for(call):
        ndmove._ndmove._event_wait(oldest.event)
        release_finished()


def _overlap_test(spans: Iterable[Span]) -> Callable[[Span], bool]:
    """Tells whether a span meets any of these, in logarithmic time: batches have thousands."""
    ordered = sorted(spans)
    reaches = list(accumulate((high for _, high, _ in ordered), max, initial=0))
    return lambda span: reaches[bisect_left(ordered, (span[1],))] > span[0]


def _await_latest(conflicts: Callable[[Span], bool], own_stream: int | None) -> None:
    with _lock:
        others = [list(calls) for stream, calls in queues.items() if stream != own_stream]
    for calls in others:
        for call in reversed(calls):
            if any(map(conflicts, call.spans)):
                ndmove._ndmove._event_wait(call.event)
                break


def await_conflicts(operands: list[Operand], own_stream: int | None) -> None:
    """Waits for the calls that write these operands or use what they write, but on `own_stream`."""
    is_used = _overlap_test(span for _, _, span in operands)
    is_written = _overlap_test(span for _, _, span in operands if span[2])
    _await_latest(lambda held: (is_used if held[2] else is_written)(held), _stream_key(own_stream))


def await_writes() -> None:
    """Comes before a conversion, which reads host memory earlier than the call itself would."""
    _await_latest(lambda held: held[2], None)
