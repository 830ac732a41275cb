"""The fused moves: one call of ndmove beside PyTorch's plain code for the same work."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import ndmove
from sidebyside.patterns import draw_index

DTYPES = {"bf16": "bfloat16", "f32": "float32", "f64": "float64"}

Work = Callable[[], Any]


class Fused:
    """A case's tensors, and two functions that each leave its result in `dst`, or return it.

    Values are small whole numbers, so sums are exact in any order and the two can be compared.
    """

    def __init__(self, case: dict[str, Any], on_gpu: bool) -> None:
        self.torch = importlib.import_module("torch")
        self.case, self.on_gpu, self.device = case, on_gpu, "cuda" if on_gpu else "cpu"
        self.entries = math.prod(case["index_shape"])
        self.dst = self.values(case["shape"], case["to"])
        recipe = next(name for name in RECIPES if case["case"].startswith(name))
        in_place = recipe == "kv_page_copy"
        self.src = self.dst if in_place else self.values(case["values_shape"], case["from"])
        self.ours, self.theirs = RECIPES[recipe](self)

    def values(self, shape: list[int], dtype: str) -> Any:
        period = self.torch.randint(-2, 3, (1_000_003,), device=self.device)
        period, count = period.to(getattr(self.torch, DTYPES[dtype])), math.prod(shape)
        return period.repeat(count // len(period) + 1)[:count].view(shape)

    def index(self, extent: int, sides: int = 1, pattern: str = "") -> Any:
        """An index for each of `sides` that has the case's entries."""
        shape = (sides, *self.case["index_shape"])
        drawn = draw_index(pattern or self.case["pattern"], shape, extent, "i8")
        return self.torch.tensor(drawn, device=self.device).unbind()

    def weight(self) -> Any:
        return self.values([*self.case["index_shape"], 1], "f32")

    def offsets(self) -> Any:
        lengths = self.index(len(self.dst))[0].bincount(minlength=len(self.dst))
        return self.torch.nn.functional.pad(lengths.cumsum(0), (1, 0))

    def move(self, dst: Any = None, **parts: Any) -> Work:
        dst = self.dst if dst is None else dst
        return lambda: ndmove.move(dst, self.src, asynchronous=self.on_gpu, **parts)

    def is_right(self) -> bool:
        before = self.dst.clone()
        self.ours()
        ndmove.sync()
        ours = self.dst.clone()
        self.dst.copy_(before)
        theirs = self.theirs()
        theirs = self.dst if theirs is None else theirs
        return not ours.equal(before) and bool(ours.equal(theirs.view(ours.shape)))


def paged_write(c: Fused) -> tuple[Work, Work]:
    places = c.dst.shape[2]
    (slot,) = c.index(len(c.dst) * places)
    page, place = slot // places, slot % places

    def theirs() -> None:
        c.dst[page, :, place] = c.src

    return c.move(c.dst.transpose(1, 2), dst_index=(page, place)), theirs


def page_copy(c: Fused) -> tuple[Work, Work]:
    to, source = c.index(len(c.dst), sides=2)

    def theirs() -> None:
        c.dst[to] = c.dst[source]

    return c.move(dst_index=to, src_index=source), theirs


def combine(c: Fused) -> tuple[Work, Work]:
    (rows,), weight = c.index(len(c.src)), c.weight()
    ours = c.move(src_index=rows, weight=weight, reduction="sum", clear=True)
    return ours, lambda: (c.src[rows] * weight).sum(1).to(c.dst.dtype)


def embedding_bag(c: Fused) -> tuple[Work, Work]:
    (ids,), offsets, weight = c.index(len(c.src), pattern="uniform"), c.offsets(), c.weight()
    ours = c.move(src_index=ids, offsets=offsets, weight=weight, reduction="sum", clear=True)
    return ours, lambda: c.torch.nn.functional.embedding_bag(
        ids, c.src, offsets, mode="sum", per_sample_weights=weight[:, 0], include_last_offset=True
    )


def messages(c: Fused) -> tuple[Work, Work]:
    (target, source), weight = c.index(len(c.dst), sides=2), c.weight()
    parts = {"dst_index": target}
    if c.case["case"].endswith(("grouped", "csr")):
        parts = {"order": c.torch.empty_like(target), "offsets": target.new_empty(len(c.dst) + 1)}
        ndmove.group(parts["order"], parts["offsets"], target)
    if c.case["case"].endswith("csr"):
        order = parts.pop("order")
        target, source, weight = target[order], source[order], weight[order]

    def theirs() -> None:
        c.dst.index_add_(0, target, c.src[source] * weight)

    return c.move(src_index=source, weight=weight, reduction="sum", **parts), theirs


def segment_mean(c: Fused) -> tuple[Work, Work]:
    offsets = c.offsets()
    ours = c.move(offsets=offsets, reduction="mean", clear=True)
    return ours, lambda: c.torch.segment_reduce(
        c.src, "mean", offsets=offsets, initial=0, unsafe=True
    )


def deposit(c: Fused) -> tuple[Work, Work]:
    (flat,) = c.index(c.dst.numel())
    cell = tuple(each.contiguous() for each in c.torch.unravel_index(flat, c.dst.shape))

    def theirs() -> None:
        c.dst.index_put_(cell, c.src, accumulate=True)

    return c.move(dst_index=cell, reduction="sum"), theirs


def compress(c: Fused) -> tuple[Work, Work]:
    half = c.torch.rand(c.entries, device=c.device) < 0.5
    mask = c.torch.cat([half, ~half])
    positions = c.torch.empty_like(c.dst, dtype=c.torch.int32)
    count, move = positions.new_empty(1), c.move(src_index=positions)

    def ours() -> None:
        ndmove.nonzero(positions, count, mask, asynchronous=c.on_gpu)
        move()

    return ours, lambda: c.src[mask]


# By the start of a case's name.
RECIPES: dict[str, Callable[[Fused], tuple[Work, Work]]] = {
    "kv_paged_write": paged_write,
    "kv_append": paged_write,
    "kv_page_copy": page_copy,
    "moe_weighted": combine,
    "embedding_bag": embedding_bag,
    "graph_message": messages,
    "segment_mean": segment_mean,
    "deposit": deposit,
    "compress": compress,
}
