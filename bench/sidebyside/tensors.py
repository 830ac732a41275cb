"""Cases whose operands PyTorch draws, and whose results it checks, on the device itself.

That takes milliseconds, which suits groups of many cases.
"""

import functools
import importlib
import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

import ndmove
from sidebyside.patterns import SPREAD

GROUPS = ("ladder", "grouped_ladder", "mixed", "cliffs")
DTYPES = {
    "bool": "bool", "i32": "int32", "i64": "int64", "f8e4m3": "float8_e4m3fn", "f16": "float16",
    "bf16": "bfloat16", "f32": "float32", "f64": "float64",
}  # fmt: skip
GRAPH_CALLS, BATCHES, BATCH_US = 10, 3, 600

Work = Callable[[], Any]


class Tensors:
    """A case's tensors, and a function of each library that leaves its result in `dst`."""

    def __init__(self, case: dict[str, Any], device: str) -> None:
        self.torch = importlib.import_module("torch")
        self.case, self.device, self.axis = case, device, case["axis"]
        self.op = "index_add" if case["op"] == "move" else case["op"]
        if case["op"] == "move" and len(case["shape"]) == 1:
            self.op = "scatter_add"
        self.per_element = self.op.startswith(("gather", "scatter"))
        reads = case["view_of"] == "src"
        viewed = self.values(case["shape"], case["axes"], case["from" if reads else "to"])
        shape = list(viewed.shape)
        if case["index_shape"]:
            self.index = self.draw_index(shape[self.axis])
            if case["expanded"]:
                self.index = self.index[:, None].expand(-1, shape[1])
            shape[self.axis] = self.index.shape[self.axis if self.per_element else 0]
        dtype = case["to" if reads else "from"]
        other = self.values(case["values_shape"] or shape, case["values_axes"], dtype)
        self.dst, self.src = (other, viewed) if reads else (viewed, other)
        self.ours, self.theirs = self.our_work(), self.their_work()

    def values(self, shape: list[int], axes: list[int], dtype: str) -> Any:
        """Whole numbers. Those of a sum are small, so that it is exact in any order."""
        most = 2 if self.op.endswith("add") else 30000
        drawn = self.torch.randint(
            -most, most + 1, shape, dtype=self.torch.int16, device=self.device
        )
        return drawn.to(getattr(self.torch, DTYPES[dtype])).permute(axes or [*range(len(shape))])

    def draw_index(self, extent: int) -> Any:
        torch, shape, pattern = self.torch, self.case["index_shape"], self.case["pattern"]
        if pattern == "unique":
            return torch.randperm(extent, device=self.device)[: shape[0]]
        if pattern == "zipf":
            total = math.log(extent + 0.5) + np.euler_gamma
            weights = torch.rand(shape, dtype=torch.float64, device=self.device) * total
            ranks = ((weights - np.euler_gamma).exp() - 0.5).long().clamp(max=extent - 1)
            return (ranks + 1) * SPREAD % extent
        index = torch.randint(extent, shape, device=self.device)
        if pattern == "sorted":
            return index.sort(self.axis if len(shape) > 1 else 0).values.contiguous()
        return index * torch.randint_like(index, 2) if pattern == "half-zero" else index

    def our_work(self) -> Work:
        options: dict[str, Any] = {"asynchronous": self.device == "cuda"}
        if self.op == "copy":
            return functools.partial(ndmove.copy, self.dst, self.src, **options)
        if self.case["op"] == "move":
            order, offsets = self.index.clone(), self.index.new_empty(len(self.dst) + 1)
            ndmove.group(order, offsets, self.index)
            options |= {"order": order, "offsets": offsets, "reduction": "sum"}
            return functools.partial(ndmove.move, self.dst, self.src, **options)
        options |= {"reduction": "max"} if self.op.endswith("reduce") else {}
        options |= {"any_order": True} if self.case["any_order"] else {}
        operands = (self.dst, self.src, self.axis, self.index)
        return functools.partial(getattr(ndmove, self.op), *operands, **options)

    def their_work(self) -> Work:
        dst, src, axis = self.dst, self.src, self.axis
        if self.op == "copy":
            return functools.partial(dst.copy_, src)
        if self.case["view_of"] == "src":
            return functools.partial(getattr(self.torch, self.op), src, axis, self.index, out=dst)
        write = functools.partial(getattr(dst, self.op + "_"), axis, self.index)
        rest = ("amax",) if self.op.endswith("reduce") else ()
        if src.dtype != dst.dtype:
            return lambda: write(src.to(dst.dtype), *rest)
        return functools.partial(write, src, *rest)

    def expected(self) -> Any:
        """From operations of PyTorch's whose results cannot depend on an order."""
        torch, dst, src, axis = self.torch, self.dst, self.src, self.axis
        if self.op == "copy":
            return src.to(dst.dtype)
        if self.case["view_of"] == "src":
            return getattr(torch, self.op)(src, axis, self.index)
        along = [-1 if k == axis else 1 for k in range(src.dim())]
        index = self.index if self.per_element else self.index.view(along).expand(src.shape)
        if self.op.endswith("add"):
            return dst.float().scatter_add(axis, index, src.float()).to(dst.dtype)
        if self.op.endswith("reduce"):
            return dst.scatter_reduce(axis, index, src, "amax")
        entries = torch.arange(src.shape[axis], device=self.device).view(along).expand(src.shape)
        last = index.new_full(dst.shape, -1).scatter_reduce_(axis, index, entries, "amax")
        return torch.where(last < 0, dst, src.gather(axis, last.clamp(min=0)))

    def is_right(self) -> bool:
        expected = self.expected()
        self.ours()
        ndmove.sync()
        return bool(self.dst.double().equal(expected.double()))

    def microseconds(self, work: Work) -> float:
        """Back-to-back calls between CUDA events. On a ladder they are replays of a graph."""
        cuda, calls = self.torch.cuda, 1
        work()
        if self.case["group"].endswith("ladder"):
            graph, calls = cuda.CUDAGraph(), GRAPH_CALLS
            with cuda.stream(cuda.Stream()):
                graph.capture_begin()
                for _ in range(calls):
                    work()
                graph.capture_end()
            work = graph.replay
            work()

        def batch(count: int) -> float:
            start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
            work()  # so that the card is busy while the first timed call is queued
            start.record()
            for _ in range(count):
                work()
            end.record()
            end.synchronize()
            return float(1e3 * start.elapsed_time(end) / count)

        once = batch(1)
        if once > 10 * BATCH_US:
            return once / calls
        return statistics.median(batch(int(BATCH_US / once) + 1) for _ in range(BATCHES)) / calls
