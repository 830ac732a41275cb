#!/usr/bin/env python3
"""Time what a small call on PyTorch's tensors costs the host, beside PyTorch's own operation.

GPU calls are only queued. docs/performance.md gives the method.
"""

import statistics
import time
from collections.abc import Callable, Iterator

import torch

import ndmove

Step = Callable[[], object]
CALLS, BATCHES = 200, 41


def batch_time(step: Step) -> float:
    """Microseconds a call. The batch is short enough for the driver's queue to hold it."""
    start = time.perf_counter()
    for _ in range(CALLS):
        step()
    elapsed = time.perf_counter() - start
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return elapsed / CALLS * 1e6


def cpu_cases() -> Iterator[tuple[str, Step, Step]]:
    dst, src = torch.empty(8), torch.rand(8)
    yield "CPU copy of 8 elements", lambda: ndmove.copy(dst, src), lambda: dst.copy_(src)


def gpu_cases() -> Iterator[tuple[str, Step, Step]]:
    table, rows = torch.rand(1000, 64, device="cuda"), torch.rand(32, 64, device="cuda")
    halves, turned = rows.bfloat16(), torch.rand(64, 32, device="cuda").T
    index = torch.randperm(1000, device="cuda")[:32]
    cells = torch.randint(0, 1000, (4, 64), device="cuda")
    few, head = rows[:4], table[:32]
    yield "copy", lambda: ndmove.copy(rows, head, asynchronous=True), lambda: rows.copy_(head)
    yield "cast", lambda: ndmove.copy(halves, rows, asynchronous=True), lambda: halves.copy_(rows)
    yield (
        "transpose",
        lambda: ndmove.copy(rows, turned, asynchronous=True),
        lambda: rows.copy_(turned),
    )
    yield "fill", lambda: ndmove.fill(rows, 1, asynchronous=True), lambda: rows.fill_(1)
    yield (
        "index_select",
        lambda: ndmove.index_select(rows, table, 0, index, asynchronous=True),
        lambda: torch.index_select(table, 0, index, out=rows),
    )
    yield (
        "gather",
        lambda: ndmove.gather(few, table, 0, cells, asynchronous=True),
        lambda: torch.gather(table, 0, cells, out=few),
    )
    yield (
        "index_copy",
        lambda: ndmove.index_copy(table, rows, 0, index, asynchronous=True),
        lambda: table.index_copy_(0, index, rows),
    )
    yield (
        "index_add",
        lambda: ndmove.index_add(table, rows, 0, index, asynchronous=True),
        lambda: table.index_add_(0, index, rows),
    )
    yield (
        "scatter_add",
        lambda: ndmove.scatter_add(table, few, 0, cells, asynchronous=True),
        lambda: table.scatter_add_(0, cells, few),
    )
    dsts, srcs = ([torch.rand(256, device="cuda") for _ in range(64)] for _ in range(2))
    yield (
        "copy_batch of 64",
        lambda: ndmove.copy_batch(dsts, srcs, asynchronous=True),
        lambda: torch._foreach_copy_(dsts, srcs),
    )


def main() -> None:
    cases = [*cpu_cases(), *(gpu_cases() if torch.cuda.is_available() else ())]
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{card}, PyTorch {torch.__version__}; microseconds of host time a call")
    print(f"{'':24}{'ndmove':>8}{'PyTorch':>9}{'ratio':>7}")
    for name, our_step, their_step in cases:
        times = [(batch_time(our_step), batch_time(their_step)) for _ in range(BATCHES)]
        ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{name:24}{ours:8.2f}{theirs:9.2f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    main()
