"""The layers of ndmove.torch.pyg, against PyG's own."""

import pytest
from torch_support import draw, torch

geometric = pytest.importorskip("torch_geometric")
from ndmove.torch import pyg  # noqa: E402

X, EDGES = torch.randn(5, 4, generator=draw(0)), torch.randint(5, (2, 12), generator=draw(1))
WEIGHTS = torch.rand(12, generator=draw(2))


def hooked(layer):
    layer.register_message_forward_hook(lambda _layer, _inputs, messages: 2 * messages)
    return layer


def doubling(layer_class):
    class Doubling(layer_class):
        def update(self, inputs):
            return 2 * inputs

    return Doubling


def unchanged(layer_class):
    class Unchanged(layer_class):
        pass

    return Unchanged


USES = [
    lambda nn: nn.GCNConv(4, 3)(X, EDGES, WEIGHTS.double()),
    lambda nn: nn.GCNConv(4, 3, normalize=False)(X, EDGES, WEIGHTS[:, None]),
    lambda nn: torch.autocast("cpu")(nn.GCNConv(4, 3, bias=False))(X, EDGES),
    lambda nn: nn.SAGEConv(4, 3)([X, X], EDGES),
    lambda nn: nn.SAGEConv(4, 3)((X, None), geometric.EdgeIndex(EDGES, sparse_size=(5, 7))),
    lambda nn: nn.SAGEConv(4, 3, aggr=["sum", "std"])(X, EDGES),
    lambda nn: nn.GATConv((4, 4), 3, heads=2, edge_dim=1)((X, X.repeat(2, 1)), EDGES, WEIGHTS),
    lambda nn: hooked(nn.SAGEConv(4, 3))(X, EDGES),
    lambda nn: doubling(nn.GCNConv)(4, 3)(X, EDGES),
    lambda nn: unchanged(nn.GATConv)(4, 3)(X, EDGES),
]


@pytest.mark.parametrize("use", USES)
def test_a_layer_gives_pygs_result(use):
    results = []
    for nn in pyg, geometric.nn:
        torch.manual_seed(0)
        results.append(use(nn))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("name", pyg.__all__)
def test_a_subclass_still_aggregates(name):
    with torch.profiler.profile() as profile:
        unchanged(getattr(pyg, name))(4, 3)(X, EDGES)
    assert "ndmove::move" in [event.name for event in profile.events()]
