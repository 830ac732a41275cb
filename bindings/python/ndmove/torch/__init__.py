"""ndmove in PyTorch: `enable()` for unchanged programs, and functions with autograd."""

from ndmove.torch._bags import embedding_bag, moe_combine
from ndmove.torch._calls import BadIndexError, sync
from ndmove.torch._graph import Graph, aggregate
from ndmove.torch._scaled import Quantized, dequantize, quantize, tile_scales
from ndmove.torch._scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
    segment_csr,
    segment_max_csr,
    segment_min_csr,
)
from ndmove.torch._takeover import Report, disable, enable, is_enabled, report

__all__ = [
    "BadIndexError",
    "Graph",
    "Quantized",
    "Report",
    "aggregate",
    "dequantize",
    "disable",
    "embedding_bag",
    "enable",
    "is_enabled",
    "moe_combine",
    "quantize",
    "report",
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_sum",
    "segment_csr",
    "segment_max_csr",
    "segment_min_csr",
    "sync",
    "tile_scales",
]
