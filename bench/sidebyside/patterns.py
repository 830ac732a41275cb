"""Indices with the patterns of `ndmove bench`, though not the same numbers."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 20
SPREAD = 2_654_435_761  # a prime above every extent, so multiplying by it permutes the targets


def draw_chunk(pattern: str, count: int, extent: int, seed: int) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    if pattern == "uniform":
        return rng.integers(0, extent, count)
    # Rank k has weight 1/k, and the harmonic numbers are close to log(k + 1/2) + gamma.
    weights = rng.random(count) * (math.log(extent + 0.5) + np.euler_gamma)
    ranks = np.minimum((np.exp(weights - np.euler_gamma) - 0.5).astype(np.int64), extent - 1)
    if pattern == "hot":
        ranks *= rng.integers(0, 2, count)
    return np.asarray((ranks + 1) * SPREAD % extent)


@functools.lru_cache(maxsize=1)  # a case's variants share its index
def draw_index(pattern: str, shape: tuple[int, ...], extent: int, dtype: str) -> NDArray[Any]:
    count = math.prod(shape)
    if pattern == "unique":
        return np.random.default_rng(1).choice(extent, shape, replace=False).astype(dtype)
    if pattern == "sorted":
        return np.sort(draw_index("uniform", shape, extent, dtype))
    index = np.empty(count, dtype)

    def fill(start: int) -> None:
        index[start : start + CHUNK] = draw_chunk(pattern, min(CHUNK, count - start), extent, start)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, count, CHUNK)))
    return index.reshape(shape)
