"""PyG's layers, with `aggregate` in the place of their messages. Their weights are the same."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex, nn

from ndmove.torch._graph import REDUCTIONS, Graph, aggregate

__all__ = ["GATConv", "GCNConv", "SAGEConv"]


def _propagate(
    layer: nn.MessagePassing, edge_index: Any, size: Any, weight_name: str, inputs: dict[str, Any]
) -> Any:
    x = inputs["x"]
    sources, targets = x if isinstance(x, tuple) else (x, x)
    is_plain = (
        isinstance(edge_index, Tensor)
        and edge_index.layout == torch.strided
        and isinstance(layer.aggr, str)
        and layer.aggr in REDUCTIONS
        and layer.flow == "source_to_target"
        and layer.node_dim % sources.ndim == 0
        and not layer.explain  # which masks the messages
    )
    if not is_plain:
        return nn.MessagePassing.propagate(layer, edge_index, size, **inputs)
    if isinstance(edge_index, EdgeIndex):
        edge_index = edge_index.as_tensor()
    target_count = size[1] if size and size[1] is not None else None
    if target_count is None:
        target_count = (sources if targets is None else targets).shape[0]
    # Nothing says that the next call has the same edges.
    graph = Graph(edge_index, (sources.shape[0], target_count), reused=False)
    return aggregate(sources, graph, inputs.get(weight_name), layer.aggr)


class GCNConv(nn.GCNConv):  # type: ignore[misc]
    def propagate(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        return _propagate(self, edge_index, size, "edge_weight", inputs)


class SAGEConv(nn.SAGEConv):  # type: ignore[misc]
    def propagate(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        return _propagate(self, edge_index, size, "", inputs)


class GATConv(nn.GATConv):  # type: ignore[misc]
    def propagate(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        return _propagate(self, edge_index, size, "alpha", inputs)

    # PyG would generate this from its class's source, which it looks up by the class's name.
    def edge_updater(self, edge_index: Any, size: Any = None, **inputs: Any) -> Any:
        return nn.MessagePassing.edge_updater(self, edge_index, size, **inputs)
