"""Message passing."""

from torch import Tensor

from ndmove.torch._checks import check_choice, check_device, check_index, check_weight
from ndmove.torch._row_ops import group, move

REDUCTIONS = {"sum": "sum", "add": "sum", "mean": "mean", "min": "min", "max": "max"}


class Graph:
    """Edges from edge_index[0] to edge_index[1], grouped once for both directions.

    `nodes` is their number, or for a bipartite graph the numbers of sources and of targets. With
    `reused=False` the edges are not copied or grouped ahead, which is quicker for a single use.
    """

    def __init__(
        self, edge_index: Tensor, nodes: int | tuple[int, int], *, reused: bool = True
    ) -> None:
        if edge_index.ndim != 2 or edge_index.shape[0] != 2:
            raise ValueError(f"edge_index has shape {tuple(edge_index.shape)}, not (2, edges)")
        check_index("edge_index", edge_index, edge_index)
        self.source_count, self.target_count = (
            nodes if isinstance(nodes, (tuple, list)) else (nodes, nodes)
        )
        self.sources, self.targets = edge_index[0], edge_index[1]
        self.groups: list[Tensor] = []
        if reused:
            self.sources, self.targets = self.sources.clone(), self.targets.clone()
            self.groups += group(self.targets, self.sources, self.target_count)
            self.groups += group(self.sources, self.targets, self.source_count)


def aggregate(x: Tensor, graph: Graph, weight: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """For each node, reduce weight[e] * x[source of e] over its incoming edges, in their order.

    `weight` is (edges), or (edges, heads) for an x of (nodes, heads, ...). A node with no incoming
    edge gets zeros.
    """
    check_choice("reduce", reduce, REDUCTIONS)
    check_device("the graph", graph.sources, x)
    if x.ndim == 0 or x.shape[0] != graph.source_count:
        raise ValueError(
            f"x has shape {tuple(x.shape)}, but there are {graph.source_count} sources"
        )
    edges = graph.sources.shape[0]
    check_weight("weight", weight, x, (edges,), (edges, *x.shape[1:2]))
    rows, reduction = graph.target_count, REDUCTIONS[reduce]
    out: Tensor = move(
        x, weight, rows, reduction, graph.targets, graph.sources, None, graph.groups, False
    )[0]
    return out
