"""The recipes in the docs, as they stand. They use a GPU if there is one."""

import re
from pathlib import Path

import pytest
from gpu_support import needs_gpu
from torch_support import torch

import ndmove.torch

ROOT = Path(__file__).parents[3]
RESULTS = {"move.md": "kept", "torch.md": "most", "scaled-casts.md": "transposed"}
each_page = pytest.mark.parametrize(("page", "result"), RESULTS.items())


def run_recipes(page, result):
    names, text = {}, (ROOT / "docs" / page).read_text()
    if "safetensors" in text:
        pytest.importorskip("safetensors")
    ndmove.torch.report(reset=True)
    try:
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    finally:
        torch.set_default_device(None)
        ndmove.torch.disable()
    return names[result].device.type


@each_page
def test_the_recipes_hold_on_the_cpu(monkeypatch, page, result):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert run_recipes(page, result) == "cpu"


@needs_gpu
@each_page
def test_the_recipes_hold_on_the_gpu(page, result):
    assert run_recipes(page, result) == "cuda"
