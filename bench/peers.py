#!/usr/bin/env python3
"""Time ndmove beside PyTorch, CuPy, JAX and NumPy, on the same data in one process.

Needs the ndmove module and command, and NumPy. docs/performance.md gives the method.
"""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from sidebyside import charts, report, scaled, tensors
from sidebyside.check import is_right
from sidebyside.data import Data
from sidebyside.fused import Fused
from sidebyside.libraries import Library, Ndmove, Step, installed_peers

CPU_TURNS = 5
PEERS = list(charts.COLOURS)[1:]
GENERAL_PEERS = [name for name in PEERS if name != "OpenCV"]

# Groups of many cases get only the peer that matters, unless --only names others.
USUAL_PEERS = {
    "any_order": [name for name in GENERAL_PEERS if name != "deterministic"],
    "index_sweep": ["deterministic"],
    "fused": ["PyTorch", "torch.compile"],
    "fused_more": ["PyTorch"],
    "scaled": ["PyTorch", "torch.compile"],
    "scaled_more": ["PyTorch", "torch.compile"],
    "variants": ["PyTorch"],
    "small": ["PyTorch"],
    "sparse": ["PyTorch"],
    **{group: ["PyTorch"] for group in tensors.GROUPS},
    "cpu_ladder": ["PyTorch"],
    "cpu_forms": ["PyTorch"],
    "images": ["OpenCV", "NumPy"],
}


def run_ndmove(*arguments: str) -> str:
    try:
        return subprocess.check_output(["ndmove", *arguments], text=True)
    except FileNotFoundError:
        sys.exit("peers.py: the ndmove command is not on PATH")
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)


def ndmove_bench(*arguments: str) -> list[dict[str, Any]]:
    cases: list[dict[str, Any]] = json.loads(run_ndmove("bench", "--json", *arguments))
    return cases


def described_cases(seed: str) -> dict[str, dict[str, Any]]:
    """Each case by its name, with its line of `ndmove bench --list` as "about"."""
    cases = {case["case"]: case for case in ndmove_bench("--list", "--seed", seed)}
    for line in run_ndmove("bench", "--list", "--seed", seed).splitlines():
        _, name, about = line.split(None, 2)
        cases[name]["about"] = about
    return cases


def microseconds(step: Step, library: Library) -> float:
    """The median over batches of back-to-back calls, each batch ending with one wait."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = step()
        library.wait(result)
        return (time.perf_counter() - start) / calls

    batch(1)  # compiles
    once = batch(1)
    if once > 0.03:
        return 1e6 * statistics.median([once, *(batch(1) for _ in range(2 if once < 0.1 else 0))])
    return 1e6 * statistics.median(batch(int(0.012 / once) + 1) for _ in range(5))


def measure(data: Data, peers: list[Library]) -> tuple[dict[str, float], dict[str, str]]:
    """Each library's time, and why a peer has none if it tried and failed."""
    ours = Ndmove(data.on_gpu)
    # Only ordered sums have known bits. `ndmove bench` has just checked the free order exactly.
    ordered = {"any_order": False} if data.op.endswith("add") else {}
    ours.wait(ours.prepare(data, **ordered)())
    if not is_right(data):
        sys.exit(f"peers.py: ndmove's result is wrong in {data.case['case']}")
    samples: dict[Library, list[float]] = {ours: [microseconds(ours.prepare(data), ours)]}
    failures = {}
    for peer in peers:
        try:
            if theirs := peer.prepare(data):
                samples[peer] = [microseconds(theirs, peer)]
        except Exception as error:  # a peer lacks a dtype, or refuses a layout
            failures[peer.name] = f"{type(error).__name__}: {error}"[:200]
    # A host's speed drifts with its other work, so the libraries that are close take more turns.
    close = [each for each, us in samples.items() if us[0] < 2 * samples[ours][0]]
    for library in close * (0 if data.on_gpu or len(close) < 2 else CPU_TURNS - 1):
        if again := library.prepare(data):
            samples[library].append(microseconds(again, library))
    return {each.name: statistics.median(us) for each, us in samples.items()}, failures


def measure_formula(
    case: Fused | scaled.Scaled, peers: list[Library]
) -> tuple[dict[str, float], dict[str, str]]:
    if not case.is_right():
        sys.exit(f"peers.py: ndmove and PyTorch differ in {case.case['case']}")
    times, failures = {Ndmove.name: microseconds(case.ours, Ndmove(case.on_gpu))}, {}
    for peer in peers:
        try:
            if theirs := peer.adopt(case.theirs):
                times[peer.name] = microseconds(theirs, peer)
        except RuntimeError as error:  # it cannot compile the formula
            failures[peer.name] = f"{type(error).__name__}: {error}"[:200]
    return times, failures


def measure_tensors(
    case: tensors.Tensors, peers: list[Library]
) -> tuple[dict[str, float], dict[str, str]]:
    if not case.is_right():
        sys.exit(f"peers.py: ndmove's result is wrong in {case.case['case']}")
    times, failures = {Ndmove.name: case.microseconds(case.ours)}, {}
    for peer in peers:
        try:
            if theirs := peer.adopt(case.theirs):
                times[peer.name] = case.microseconds(theirs)
        except RuntimeError as error:  # it lacks a dtype
            failures[peer.name] = f"{type(error).__name__}: {error}"[:200]
    return times, failures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="as for `ndmove bench`")
    parser.add_argument("--backend", choices=["cuda", "cpu"], help="default: the best present")
    parser.add_argument("--seed", default="1", help="picks the sweeps; default: %(default)s")
    for flag, meaning in (
        ("--only", "time this peer on every case, and no peer that is not named"),
        ("--without", "leave out a peer"),
    ):
        parser.add_argument(flag, action="append", default=[], choices=PEERS, help=meaning)
    parser.add_argument("--json", type=Path, default="peers.json", help="default: %(default)s")
    parser.add_argument("--chart", type=Path, default="peers.svg", help="default: %(default)s")
    return parser.parse_args()


def peers_for(group: str, options: argparse.Namespace) -> set[str]:
    return set(options.only or USUAL_PEERS.get(group, GENERAL_PEERS)) - set(options.without)


def why_left_out(case: dict[str, Any], on_gpu: bool) -> str:
    if case["group"] == "windows" or case["only_from_c"]:
        return "only `ndmove bench` times it"
    if case["group"] in tensors.GROUPS:
        return "" if on_gpu else "it is for the GPU"
    if case["expanded"] and on_gpu:
        return "it is for the CPU"
    if case["op"] in ("move", *scaled.OPS) and not importlib.util.find_spec("torch"):
        return "fused moves and scaled casts take PyTorch"
    if case["host"] == "pinned" and not Data.can_pin():
        return "pinning takes PyTorch or CuPy"
    return ""


def compare(
    case: dict[str, Any], from_c: dict[str, Any], peers: list[Library], on_gpu: bool
) -> dict[str, Any]:
    if case["group"] in tensors.GROUPS:
        times, failures = measure_tensors(tensors.Tensors(case, "cuda"), peers)
    elif case["op"] == "move":
        times, failures = measure_formula(Fused(case, on_gpu), peers)
    elif case["op"] in scaled.OPS:
        times, failures = measure_formula(scaled.Scaled(case, on_gpu), peers)
    else:
        times, failures = measure(Data(case, on_gpu), peers)
    result = {key: case[key] for key in ("case", "group", "about")}
    result |= {key: from_c[key] for key in ("floor_us", "allowed_us", "kernel") if key in from_c}
    result |= {"from_c_us": from_c["us"]} if from_c else {}
    return result | {"us": times, "failures": failures}


def rows_from_c(backend: str, options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """What `ndmove bench` measures for each case. It is not asked for the groups of many."""
    seed = ("--seed", options.seed)
    listed = ndmove_bench("--list", *seed, *options.cases) if options.cases else []
    names = [case["case"] for case in listed if case["group"] not in tensors.GROUPS]
    timed = ndmove_bench("--backend", backend, *seed, *names) if names or not listed else []
    return {case["case"]: {} for case in listed} | {row["case"]: row for row in timed}


def save(results: dict[str, Any], options: argparse.Namespace) -> None:
    options.json.write_text(json.dumps(results, indent=1) + "\n")
    options.chart.write_text(charts.chart(results))


def main() -> None:
    options = parse_options()
    backend = options.backend or Ndmove.best_backend()
    described = described_cases(options.seed)
    rows = rows_from_c(backend, options)
    wanted = {name for case in rows for name in peers_for(described[case]["group"], options)}
    peers = installed_peers(backend == "cuda", wanted)
    info = run_ndmove("info").splitlines()
    results: dict[str, Any] = {
        "device": next(line.split(None, 1)[1] for line in info if line.startswith(backend)),
        "versions": {each.name: each.version for each in [Ndmove(False), *peers]},
        "cases": [],
    }
    print(report.heading(results), flush=True)
    for name, row in rows.items():
        case = described[name]
        if reason := why_left_out(case, backend == "cuda"):
            print(f"{name}: left out, since {reason}", file=sys.stderr)
            continue
        chosen = [peer for peer in peers if peer.name in peers_for(case["group"], options)]
        results["cases"].append(compare(case, row, chosen, backend == "cuda"))
        print(report.row(results, results["cases"][-1]), flush=True)
        if row:  # the others are too many, and too quick, to save after each
            save(results, options)
    save(results, options)
    print(report.summary(results))


if __name__ == "__main__":
    main()
