"""bench/peers.py on the CPU. Needs the ndmove command on PATH."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCH = Path(__file__).parent.parent
sys.path.insert(0, str(BENCH))

from sidebyside.check import is_right  # noqa: E402
from sidebyside.data import Data  # noqa: E402
from sidebyside.libraries import Ndmove, NumPy  # noqa: E402


def small_case(op, dtype, view_of, axis=0, index_shape=(), **changes):
    case = {"op": op, "from": dtype, "to": dtype, "shape": [30, 20], "slices": "", "axes": []}
    case |= {"view_of": view_of, "axis": axis, "index_shape": list(index_shape)}
    return case | {"pattern": "uniform", "host": ""} | changes


CASES = [
    small_case("copy", "f32", "src", to="f16", slices="1:-1, ::-3", axes=[1, 0]),
    small_case("copy", "u8", "dst", slices=":, 2:9"),
    small_case("index_select", "bf16", "src", 1, [50]),
    small_case("gather", "f32", "src", 1, [30, 20]),
    small_case("index_copy", "bf16", "dst", 0, [25], pattern="unique"),
    small_case("index_add", "f32", "dst", 0, [200], pattern="zipf"),
    small_case("scatter_add", "f32", "dst", 1, [30, 20]),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["op"])
@pytest.mark.parametrize("library", [Ndmove, NumPy])
def test_the_check_passes_only_once_the_work_is_done(case, library):
    data = Data(case, on_gpu=False)
    assert not is_right(data)
    result = library(False).prepare(data)()
    if library is NumPy and case["op"] == "gather":  # take_along_axis has no `out`
        data.dst.initial[...] = result
    assert is_right(data)


def test_a_run_writes_its_table_json_and_chart(tmp_path):
    command = [sys.executable, BENCH / "peers.py", "--backend", "cpu", "qubits24_c64"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    (case,) = json.loads((tmp_path / "peers.json").read_text())["cases"]
    assert f" {case['us']['NumPy']:.0f} |" in table
    assert min(case["us"]["ndmove"], case["floor_us"]) > 0
    assert "qubits24_c64" in ElementTree.parse(tmp_path / "peers.svg").getroot().itertext()
