"""bench/peers.py on the CPU. Needs the ndmove command on PATH."""

import collections
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

BENCH = Path(__file__).parent.parent
sys.path.insert(0, str(BENCH))

from sidebyside import report  # noqa: E402
from sidebyside.check import is_right  # noqa: E402
from sidebyside.data import Data, Pool  # noqa: E402
from sidebyside.fused import Fused  # noqa: E402
from sidebyside.libraries import Ndmove, NumPy, Torch, TorchDeterministic  # noqa: E402
from sidebyside.patterns import draw_index  # noqa: E402
from sidebyside.scaled import Scaled  # noqa: E402
from sidebyside.tensors import Tensors  # noqa: E402


def small_case(op, dtype, view_of, axis=0, index_shape=(), **changes):
    case = {"op": op, "from": dtype, "to": dtype, "shape": [30, 20], "slices": "", "axes": []}
    case |= {"view_of": view_of, "axis": axis, "index_shape": list(index_shape)}
    case |= {"values_shape": [], "values_slices": "", "values_axes": [], "huge_table": False}
    case |= {"index_dtype": "i64", "index_mode": "check", "any_order": False, "expanded": False}
    return case | {"group": "index_sweep", "pattern": "uniform", "host": ""} | changes


STEPPED_VALUES = {"values_shape": [30, 18], "values_slices": ":, ::2", "values_axes": [1, 0]}
CASES = [
    small_case("copy", "f32", "src", to="f16", slices="1:-1, ::-3", axes=[1, 0]),
    small_case("copy", "u8", "dst", slices=":, 2:9"),
    small_case("index_select", "bf16", "src", 1, [50]),
    small_case("gather", "f32", "src", 1, [30, 20]),
    small_case("index_copy", "bf16", "dst", 0, [25], pattern="unique"),
    small_case("index_add", "f32", "dst", 0, [200], pattern="zipf"),
    small_case("scatter_add", "f32", "dst", 1, [30, 20]),
    small_case("index_select", "u8", "src", 0, [9], axes=[1, 0], **STEPPED_VALUES),
    small_case("gather", "f64", "src", 0, [9, 30], axes=[1, 0], index_dtype="i32"),
    small_case("scatter", "i32", "dst", 0, [9, 30], axes=[1, 0], **STEPPED_VALUES),
    small_case("index_copy", "f32", "dst", 0, [25], to="f8e4m3", pattern="unique"),
    small_case("index_add", "f64", "dst", 1, [99], slices="::2, 3:", pattern="hot"),
    small_case("index_add", "f32", "dst", 0, [9], huge_table=True, index_mode="wrap"),
    small_case("scatter_add", "i64", "dst", 0, [900], shape=[7], any_order=True),
    small_case("scatter_add", "f32", "dst", 0, [200], expanded=True, group="cpu_ladder"),
    small_case("scatter_reduce", "bf16", "dst", 1, [30, 20]),
    small_case("index_add", "f32", "dst", 0, [200], pattern="sorted"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["op"])
@pytest.mark.parametrize("library", [Ndmove, NumPy, Torch, TorchDeterministic])
def test_the_check_passes_only_once_the_work_is_done(case, library):
    if issubclass(library, Torch):
        pytest.importorskip("torch")
        if "::-" in case["slices"]:
            pytest.skip("PyTorch has no reversed views")
    data = Data(case, on_gpu=False)
    assert not is_right(data)
    result = library(False).prepare(data)()
    if library is NumPy and case["op"] == "gather":  # take_along_axis has no `out`
        data.dst.initial[...] = result
    assert is_right(data)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["op"])
def test_operands_in_a_devices_memory_hold_the_same_data(case, monkeypatch):
    monkeypatch.setattr("sidebyside.data.GPU", "cpu")
    data = Data(case, on_gpu=True)
    assert not is_right(data)
    Ndmove(False).prepare(data)()
    assert is_right(data)


def test_a_device_array_repeats_the_pool_past_its_period(monkeypatch):
    monkeypatch.setattr("sidebyside.data.GPU", "cpu")
    array = Pool.array([5, Pool.PERIOD // 8 + 1], "f32")
    assert np.from_dlpack(Pool.on_gpu(array, "f32")).tobytes() == array.tobytes()


@pytest.mark.parametrize(
    ("pattern", "share"), [("uniform", 0.001), ("zipf", 0.131), ("hot", 0.566)]
)
def test_the_hottest_target_gets_its_share(pattern, share):
    counts = np.bincount(draw_index(pattern, (3_000_000,), 1000, "i4"))
    assert len(counts) == 1000
    assert counts.max() / counts.sum() == pytest.approx(share, rel=0.1)


def bench(*arguments):
    return json.loads(subprocess.check_output(["ndmove", "bench", "--json", *arguments]))


def test_the_sweep_has_every_axis_of_every_operation_and_follows_its_seed():
    cases = bench("--list", "--seed", "7", "index_sweep")
    kinds = {(case["op"], len(case["shape"]), case["axis"]) for case in cases}
    assert (len(cases), len(kinds)) == (100, 6 * (1 + 2 + 3 + 4))
    assert cases == bench("--list", "--seed", "7", "index_sweep")
    assert cases != bench("--list", "--seed", "8", "index_sweep")


def test_every_case_has_a_name_of_its_own():
    names = [case["case"] for case in bench("--list")]
    assert len(set(names)) == len(names)


def test_a_variant_is_held_against_its_original():
    original, variant = bench("--backend", "cpu", "scatter_hot_f32", "scatter_hot_f32_i32")
    assert "allowed_us" not in original
    assert variant["allowed_us"] == pytest.approx(1.33 * original["us"], rel=1e-4)


def test_a_window_is_held_against_the_same_static_copy():
    static, window = bench("--backend", "cpu", "window_kv_bf16_static", "window_kv_bf16")
    assert window["allowed_us"] == pytest.approx(1.05 * static["us"], rel=1e-4)


def test_batches_pass_their_check_and_get_no_peers(tmp_path):
    command = [sys.executable, BENCH / "peers.py", "--backend", "cpu", "batches"]
    run = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert run.stderr.count("left out, since only `ndmove bench` times it") == 4


def test_the_summary_counts_losses_and_overruns():
    case = {"group": "g", "about": "a gather", "floor_us": 1, "from_c_us": 9, "failures": {}}
    cases = [
        case | {"case": "won", "us": {"ndmove": 10, "NumPy": 20}, "allowed_us": 9.5},
        case | {"case": "close", "us": {"ndmove": 10, "NumPy": 9.9}},
        case | {"case": "lost", "us": {"ndmove": 10, "NumPy": 5}, "allowed_us": 8},
        case | {"case": "alone", "us": {"ndmove": 10}},
    ]
    summary = report.summary({"versions": {"ndmove": "", "NumPy": ""}, "cases": cases})
    assert "- g: 2 of 3, 1 of them by over 5%\n  - lost: NumPy, 2.00 times; a gather" in summary
    assert "from C: 1 of 2\n- lost: 9.0 for 8.0" in summary


def test_only_chooses_the_peers_of_a_seeded_case(tmp_path):
    name = "index_006_index_select"
    command = [sys.executable, BENCH / "peers.py", "--backend", "cpu", "--only", "NumPy"]
    subprocess.check_call([*command, "--seed", "3", name], cwd=tmp_path)
    (case,) = json.loads((tmp_path / "peers.json").read_text())["cases"]
    (listed,) = bench("--list", "--seed", "3", name)
    assert set(case["us"]) == {"ndmove", "NumPy"}
    assert str(tuple(listed["shape"])) in case["about"]


def test_a_run_writes_its_table_json_and_chart(tmp_path):
    command = [sys.executable, BENCH / "peers.py", "--backend", "cpu", "qubits24_c64"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    (case,) = json.loads((tmp_path / "peers.json").read_text())["cases"]
    assert f" {case['us']['NumPy']:.0f} |" in table
    assert min(case["us"]["ndmove"], case["floor_us"]) > 0
    assert "qubits24_c64" in ElementTree.parse(tmp_path / "peers.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("name", "shape", "values_shape", "index_shape", "pattern"),
    [
        ("kv_paged_write", [9, 2, 4, 8], [20, 2, 8], [20], "unique"),
        ("kv_page_copy", [9, 2, 4, 8], [9, 2, 4, 8], [3], "unique"),
        ("moe_weighted", [5, 1, 16], [40, 16], [5, 8], "unique"),
        ("embedding_bag", [30, 8], [99, 8], [50], "zipf"),
        ("graph_message", [30, 8], [30, 8], [200], "uniform"),
        ("graph_message_grouped", [30, 8], [30, 8], [200], "uniform"),
        ("graph_message_csr", [30, 8], [30, 8], [200], "uniform"),
        ("segment_mean", [30, 8], [50, 8], [50], "uniform"),
        ("deposit", [4, 5, 6], [300], [300], "uniform"),
        ("compress", [50], [100], [50], "unique"),
    ],
)
def test_fused_moves_do_what_pytorch_does(name, shape, values_shape, index_shape, pattern):
    pytest.importorskip("torch")
    case = {"case": name, "from": "f32", "to": "f32", "shape": shape, "pattern": pattern}
    case |= {"values_shape": values_shape, "index_shape": index_shape}
    assert Fused(case, on_gpu=False).is_right()
    spoiled = Fused(case, on_gpu=False)
    spoiled.ours = lambda: spoiled.dst.fill_(99)
    assert not spoiled.is_right()


@pytest.mark.parametrize(
    ("op", "index_shape", "changes"),
    [
        ("copy", [], {"axes": [1, 0], "to": "bf16"}),
        ("index_select", [50], {"axes": [1, 0]}),
        ("gather", [30, 9], {"pattern": "zipf"}),
        ("index_copy", [50], {"pattern": "half-zero"}),
        ("index_copy", [15], {"pattern": "unique"}),
        ("scatter", [30, 50], {"values_shape": [50, 30], "values_axes": [1, 0]}),
        ("index_add", [50], {"pattern": "sorted", "from": "bool"}),
        ("scatter_add", [50], {"axis": 0, "expanded": True}),
        ("index_reduce", [50], {}),
        ("scatter_reduce", [30, 50], {"pattern": "sorted"}),
        ("move", [50], {"axis": 0}),
    ],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_cases_on_tensors_do_what_pytorch_does(op, index_shape, changes):
    pytest.importorskip("torch")
    view_of = "src" if op in ("copy", "index_select", "gather") else "dst"
    case = small_case(op, "f32", view_of, 1, index_shape) | changes
    assert Tensors(case, "cpu").is_right()
    for library in ("theirs", "nothing"):
        tensors = Tensors(case, "cpu")
        tensors.ours = getattr(tensors, library, lambda: None)
        assert tensors.is_right() == (library == "theirs")


@pytest.mark.parametrize(
    "case", bench("--list", "scaled", "scaled_more"), ids=lambda case: case["case"]
)
def test_scaled_casts_give_the_bits_of_pytorchs_formulas(case):
    pytest.importorskip("torch")
    most = 256 if len(case["shape"]) == 2 else 8
    shape = [min(extent, most + extent % most) for extent in case["shape"]]
    pairs = case["values_shape"] and [shape[0], shape[1] // 2]
    scaled = Scaled(case | {"shape": shape, "values_shape": pairs}, on_gpu=False)
    assert scaled.is_right()
    scaled.ours = lambda: None
    assert not scaled.is_right()


def test_the_mixed_sweep_has_its_shares_and_follows_its_seed():
    cases = bench("--list", "--seed", "7", "mixed")
    ops = collections.Counter(case["op"] for case in cases)
    assert (len(cases), len(ops), ops["copy"]) == (1000, 9, 250)
    assert {case["pattern"] for case in cases} == {"uniform", "sorted", "zipf", "half-zero"}
    assert cases != bench("--list", "--seed", "8", "mixed")
