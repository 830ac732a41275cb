"""The stubs accept the examples in the docs, and agree with the extension."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mypy")

MISTAKES = """
import ndmove, numpy
ndmove.copy(3.0, numpy.ones(1))  # type: ignore[arg-type]
ndmove.index_add(numpy.ones(1), 1, 0, 0.5)  # type: ignore[arg-type]
"""


def run_module(*arguments, folder):
    done = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_examples_pass_a_strict_type_check(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    (tmp_path / "examples.py").write_text("".join(examples) + MISTAKES)
    leniency = "--ignore-missing-imports", "--implicit-reexport"  # for the other libraries
    run_module("mypy", "--strict", *leniency, "examples.py", folder=tmp_path)


def test_the_stubs_match_the_extension(tmp_path):
    run_module("mypy.stubtest", "ndmove._ndmove", folder=tmp_path)
