"""Copy, cast, fill, gather and scatter on any arrays, with the same bits everywhere.

The GPU does the work if any operand is on one, and otherwise the CPU does.
"""

from ndmove._ndmove import (
    Tensor,
    __version__,
    copy,
    copy_batch,
    copy_window,
    empty,
    fill,
    gather,
    get_threads,
    index_add,
    index_copy,
    index_reduce,
    index_select,
    scatter,
    scatter_add,
    scatter_reduce,
    set_threads,
    sync,
    to_device,
    to_host,
    trim,
)

__all__ = [
    "Tensor",
    "__version__",
    "copy",
    "copy_batch",
    "copy_window",
    "empty",
    "fill",
    "gather",
    "get_threads",
    "index_add",
    "index_copy",
    "index_reduce",
    "index_select",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "set_threads",
    "sync",
    "to_device",
    "to_host",
    "trim",
]
