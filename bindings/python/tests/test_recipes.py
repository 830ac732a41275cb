"""The recipes in docs/move.md, as they stand. They use a GPU if there is one."""

import re
from pathlib import Path

import pytest
from gpu_support import needs_gpu

torch = pytest.importorskip("torch")

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "move.md").read_text()


def run_recipes():
    names = {}
    try:
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    finally:
        torch.set_default_device(None)
    return names["kept"].device.type


def test_the_recipes_hold_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert run_recipes() == "cpu"


@needs_gpu
def test_the_recipes_hold_on_the_gpu():
    assert run_recipes() == "cuda"
