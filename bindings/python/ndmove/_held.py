"""Keeps the operands of asynchronous calls alive, and orders calls that share host memory."""

import os
import sys
import threading
from collections import deque
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import ndmove
from ndmove._frameworks import framework_of

# A host that runs ahead of the GPU waits for its oldest call past either of these. Memory that the
# program still has a use for costs nothing to hold, and does not count.
MAX_CALLS = 1024
MAX_ABANDONED_BYTES = 1 << 30

Span = tuple[int, int, bool]  # the first byte, the one past the last, and whether they are written
Operand = tuple[Any, object, Span]  # an array, its capsule or None, and its span


@dataclass(slots=True)
class _Memory:
    owner: Any
    framework: str | None
    capsule: object  # only if the owner alone may not keep the memory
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
queues: dict[int, deque[_Call]] = {}
_memories: dict[tuple[int, int], _Memory] = {}
_numbers = count()
_lock = threading.RLock()  # a finalizer may call ndmove


def _forget_all() -> None:
    global _lock
    _lock = threading.RLock()
    queues.clear()
    _memories.clear()


os.register_at_fork(after_in_child=_forget_all)


def _enlist(array: Any, capsule: object, span: Span) -> tuple[int, int]:
    framework = framework_of(type(array))
    if framework == "torch":
        owner = array.untyped_storage()
        key, memory = (id(owner), 0), _Memory(owner, framework, None, owner.nbytes())
    elif framework:
        owner = array.base if framework_of(type(array.base)) == framework else array
        key, memory = (id(owner), 0), _Memory(owner, framework, None, owner.nbytes)
    else:
        key, memory = (id(array), span[0]), _Memory(array, None, capsule, span[1] - span[0])
    _memories.setdefault(key, memory).calls += 1
    return key


def _pop_finished(stream: int, dropped: list[_Memory]) -> None:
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


def _call_to_wait_for() -> _Call | None:
    with _lock:
        is_over = sum(map(len, queues.values())) > MAX_CALLS
        if not is_over and sum(each.size for each in _memories.values()) > MAX_ABANDONED_BYTES:
            abandoned = [each.size for each in _memories.values() if each.is_abandoned()]
            is_over = sum(abandoned) > MAX_ABANDONED_BYTES
        return min(calls[0] for calls in queues.values() if calls) if is_over else None


def hold(stream: int, event: object, operands: list[Operand]) -> None:
    """Keeps the operands of a call on `stream` until `event` is done."""
    if ndmove._ndmove._event_is_done(event):
        return
    with _lock:
        keys = [_enlist(*operand) for operand in operands]
        call = _Call(next(_numbers), event, keys, [span for _, _, span in operands])
        queues.setdefault(stream, deque()).append(call)
    while oldest := _call_to_wait_for():
        ndmove._ndmove._event_wait(oldest.event)
        release_finished()


def _conflict(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1] and (one[2] or other[2])


def await_conflicts(operands: list[Operand], own_stream: int | None) -> None:
    """Waits for the calls that write these operands or use what they write, but on `own_stream`."""
    with _lock:
        others = [list(calls) for stream, calls in queues.items() if stream != own_stream]
    for calls in others:
        for call in reversed(calls):
            if any(_conflict(span, held) for _, _, span in operands for held in call.spans):
                ndmove._ndmove._event_wait(call.event)
                break
