"""The models of programs.py train alike with ndmove's layers, and repeat bit for bit."""

import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")
sys.path.insert(0, str(Path(__file__).parent.parent))
import programs  # noqa: E402

GRAPH = (300, 4000, 32)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", ["enable", "aggregate"])
@pytest.mark.parametrize("layer", programs.LAYERS)
def test_a_model_has_pygs_gradients_and_repeats(layer, mode, device):
    gradients = []
    for each in (mode, "default"):
        model, step = programs.gnn(layer, GRAPH, each, device)
        with programs.in_mode(each):
            step()
        gradients.append({name: weight.grad for name, weight in model.named_parameters()})
    torch.testing.assert_close(*gradients)
    assert programs.repeats(layer, GRAPH, mode, device, 50)
