"""PyG's layers, with `aggregate` in the place of their messages. Their weights are the same."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex, nn

from ndmove.torch._graph import REDUCTIONS, Graph, aggregate

__all__ = ["GATConv", "GCNConv", "SAGEConv"]

_HOOKS = [
    f"_{step}_forward_{when}hooks"
    for step in ("propagate", "message", "aggregate")
    for when in ("", "pre_")
]


class _Aggregating(nn.MessagePassing):  # type: ignore[misc]
    _original: type  # PyG's layer
    _weight_name: str

    def __init_subclass__(cls) -> None:
        """PyG generates these two for any class that does not have its own."""
        super().__init_subclass__()
        for name in "propagate", "edge_updater":
            setattr(cls, name, getattr(cls, name))

    def _only_weighs_and_reduces(self) -> bool:
        for name in "message", "aggregate", "update":
            if getattr(type(self), name) is not getattr(self._original, name):
                return False
        return (
            isinstance(self.aggr, str)
            and self.aggr in REDUCTIONS
            and self.flow == "source_to_target"
            and not self.explain
            and not any(getattr(self, hooks) for hooks in _HOOKS)
        )

    def propagate(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        x, weight = inputs["x"], inputs.get(self._weight_name)
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        is_dense = isinstance(edge_index, Tensor) and edge_index.layout == torch.strided
        if not (is_dense and self.node_dim % sources.ndim == 0 and self._only_weighs_and_reduces()):
            return nn.MessagePassing.propagate(self, edge_index, size, **inputs)
        target_count = self._check_input(edge_index, size)[1]
        if target_count is None:
            target_count = (sources if targets is None else targets).shape[0]
        if isinstance(edge_index, EdgeIndex):
            edge_index = edge_index.as_tensor()
        if weight is not None:
            sources = sources.to(torch.promote_types(sources.dtype, weight.dtype))
            weight = weight.flatten() if sources.ndim == 2 else weight
        # Nothing says that the next call has the same edges.
        graph = Graph(edge_index, (sources.shape[0], target_count), reused=False)
        return aggregate(sources, graph, weight, self.aggr)

    def edge_updater(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        return nn.MessagePassing.edge_updater(self, edge_index, size, **inputs)


class GCNConv(_Aggregating, nn.GCNConv):  # type: ignore[misc]
    _original, _weight_name = nn.GCNConv, "edge_weight"


class SAGEConv(_Aggregating, nn.SAGEConv):  # type: ignore[misc]
    _original, _weight_name = nn.SAGEConv, ""


class GATConv(_Aggregating, nn.GATConv):  # type: ignore[misc]
    _original, _weight_name = nn.GATConv, "alpha"
