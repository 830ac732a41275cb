#!/usr/bin/env python3
"""Time ndmove beside PyTorch, CuPy, JAX and NumPy, on the same data in one process.

Needs the ndmove module and command, and NumPy. docs/performance.md gives the method.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from sidebyside import report
from sidebyside.check import is_right
from sidebyside.data import Data
from sidebyside.libraries import Library, Ndmove, Step, installed_peers

CPU_TURNS = 5


def ndmove_bench(*arguments: str) -> list[dict[str, Any]]:
    try:
        output = subprocess.check_output(["ndmove", "bench", "--json", *arguments])
    except FileNotFoundError:
        sys.exit("peers.py: the ndmove command is not on PATH")
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
    cases: list[dict[str, Any]] = json.loads(output)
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
    return 1e6 * statistics.median(
        batch(int(0.012 / once) + 1) for _ in range(5 if once < 0.03 else 3)
    )


def measure(data: Data, peers: list[Library]) -> tuple[dict[str, float], dict[str, str]]:
    """Each library's time, and why a peer has none if it tried and failed."""
    ours = Ndmove(data.on_gpu)
    step = ours.prepare(data)
    ours.wait(step())
    if not is_right(data):
        sys.exit(f"peers.py: ndmove's result is wrong in {data.case['case']}")
    samples: dict[Library, list[float]] = {ours: [microseconds(step, ours)]}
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="as for `ndmove bench`")
    parser.add_argument("--backend", choices=["cuda", "cpu"], help="default: the best present")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=list(report.COLOURS)[1:],
        help="leave out a peer",
    )
    parser.add_argument("--json", type=Path, default="peers.json", help="default: %(default)s")
    parser.add_argument("--chart", type=Path, default="peers.svg", help="default: %(default)s")
    options = parser.parse_args()

    backend = options.backend or Ndmove.best_backend()
    described = {case["case"]: case for case in ndmove_bench("--list")}
    from_c = ndmove_bench("--backend", backend, *options.cases)
    peers = installed_peers(backend == "cuda", options.without)
    info = subprocess.check_output(["ndmove", "info"], text=True).splitlines()
    results: dict[str, Any] = {
        "device": next(line.split(None, 1)[1] for line in info if line.startswith(backend)),
        "versions": {each.name: each.version for each in [Ndmove(False), *peers]},
        "cases": [],
    }
    print(report.heading(results), flush=True)
    for row in from_c:
        if described[row["case"]]["host"] == "pinned" and not Data.can_pin():
            print(f"{row['case']}: left out, since pinning takes PyTorch or CuPy", file=sys.stderr)
            continue
        times, failures = measure(Data(described[row["case"]], backend == "cuda"), peers)
        results["cases"].append(
            {
                "case": row["case"],
                "group": row["group"],
                "floor_us": row["floor_us"],
                "from_c_us": row["us"],
                "us": times,
                "failures": failures,
            }
        )
        print(report.row(results, results["cases"][-1]), flush=True)
        options.json.write_text(json.dumps(results, indent=1) + "\n")
        options.chart.write_text(report.chart(results))
    print(report.summary(results))


if __name__ == "__main__":
    main()
