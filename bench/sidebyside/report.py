"""Results as a Markdown table and a summary."""

import statistics
from typing import Any

Results = dict[str, Any]


def cells(first: str, rest: list[str]) -> str:
    return f"| {first:<28} | " + " | ".join(f"{cell:>13}" for cell in rest) + " |"


def figure(us: float) -> str:
    return f"{us:.1f}" if us < 100 else f"{us:.0f}"


def against_best(case: Results) -> float | None:
    """The fastest peer's time over ours."""
    peers = [time for name, time in case["us"].items() if name != "ndmove"]
    return float(min(peers) / case["us"]["ndmove"]) if peers else None


def heading(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    names = ["floor", "from C", *results["versions"], "against best"]
    return (
        f"{results['device']}\n{versions}\nMicroseconds a call. The last column is the fastest "
        f"peer's time over ours: under 1 is a loss.\n\n{cells('case', names)}\n"
        + cells("---", ["---:"] * len(names))
    )


def row(results: Results, case: Results) -> str:
    times, against = case["us"], against_best(case)
    columns = [figure(case[key]) if key in case else "-" for key in ("floor_us", "from_c_us")]
    columns += [figure(times[name]) if name in times else "-" for name in results["versions"]]
    return cells(case["case"], [*columns, f"{against:.2f}" if against else "-"])


def shares(cases: list[Results], name: str) -> list[float]:
    return [
        case["floor_us"] / case["us"][name]
        for case in cases
        if name in case["us"] and "floor_us" in case
    ]


def groups(results: Results) -> dict[str, list[Results]]:
    grouped: dict[str, list[Results]] = {}
    for case in results["cases"]:
        grouped.setdefault(case["group"], []).append(case)
    return grouped


def losses(group: str, cases: list[Results]) -> list[str]:
    """How many cases a peer wins, and then each of them, worst first."""
    compared = [(against, case) for case in cases if (against := against_best(case))]
    lost = sorted((pair for pair in compared if pair[0] < 1), key=lambda pair: pair[0])
    clearly = sum(1 / against > 1.05 for against, _ in lost)
    lines = [f"- {group}: {len(lost)} of {len(compared)}, {clearly} of them by over 5%"]
    for against, case in lost:
        winner = min(case["us"], key=case["us"].get)
        lines.append(f"  - {case['case']}: {winner}, {1 / against:.2f} times; {case['about']}")
    return lines


def beside_pytorch(group: str, cases: list[Results]) -> list[str]:
    ratios = {
        case["case"]: case["us"]["ndmove"] / case["us"]["PyTorch"]
        for case in cases
        if "PyTorch" in case["us"]
    }
    if not ratios:
        return []
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    far = sum(ratio > 3 for ratio in ratios.values()) / len(ratios)
    return [f"- {group}: {mean:.2f}; {far:.1%} over 3; at worst {ratios[worst]:.2f}, in {worst}"]


def overruns(cases: list[Results]) -> list[str]:
    limited = [case for case in cases if "allowed_us" in case]
    over = [
        f"- {case['case']}: {figure(case['from_c_us'])} for {figure(case['allowed_us'])}"
        for case in limited
        if case["from_c_us"] > case["allowed_us"]
    ]
    title = f"Over their allowance, from C: {len(over)} of {len(limited)}"
    return ["", title, *over] if limited else []


def failures(cases: list[Results]) -> list[str]:
    lines = [
        f"- {case['case']}, {name}: {reason}"
        for case in cases
        for name, reason in case["failures"].items()
    ]
    return ["", "Peers that could not run:", *lines] if lines else []


def summary(results: Results) -> str:
    lines = ["", "Geometric mean of floor / time, over the cases that each library ran:"]
    for group, cases in groups(results).items():
        means = [
            f"{name} {statistics.geometric_mean(ran):.0%}"
            for name in results["versions"]
            if (ran := shares(cases, name))
        ]
        lines += [f"- {group}: {', '.join(means)}"] if means else []
    if "PyTorch" in results["versions"]:
        lines += ["", "Geometric mean of ndmove's time over PyTorch's:"]
        for group, cases in groups(results).items():
            lines += beside_pytorch(group, cases)
    lines += ["", "Cases in which a peer is faster, of those that a peer ran:"]
    for group, cases in groups(results).items():
        lines += losses(group, cases)
    return "\n".join(lines + overruns(results["cases"]) + failures(results["cases"]))
