"""Results as a Markdown table and as a chart."""

import html
import statistics
from typing import Any

Results = dict[str, Any]

COLOURS = {
    "ndmove": "#000000",
    "PyTorch": "#d55e00",
    "deterministic": "#cc79a7",
    "torch.compile": "#e69f00",
    "CuPy": "#009e73",
    "NumPy": "#009e73",
    "JAX": "#0072b2",
}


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
    columns = [figure(case["floor_us"]), figure(case["from_c_us"])]
    columns += [figure(times[name]) if name in times else "-" for name in results["versions"]]
    return cells(case["case"], [*columns, f"{against:.2f}" if against else "-"])


def shares(cases: list[Results], name: str) -> list[float]:
    return [case["floor_us"] / case["us"][name] for case in cases if name in case["us"]]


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
        lines.append(f"- {group}: {', '.join(means)}")
    lines += ["", "Cases in which a peer is faster, of those that a peer ran:"]
    for group, cases in groups(results).items():
        lines += losses(group, cases)
    return "\n".join(lines + overruns(results["cases"]) + failures(results["cases"]))


def chart(results: Results) -> str:
    """A line for each case, with a dot at each library's share of the floor's rate."""
    left, full, pitch, y = 190, 530, 15, 62

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'

    def dot(x: float, y: float, name: str) -> str:
        fill = "none" if name == "ndmove" else COLOURS[name]
        radius = 5.5 if name == "ndmove" else 3
        style = f'fill="{fill}" stroke="{COLOURS[name]}" stroke-width="1.6"'
        return f'<circle cx="{x:.1f}" cy="{y}" r="{radius}" {style}/>'

    title = f"Share of memory speed (floor / time) on {results['device'].split(',')[0]}"
    marks = [text(10, 20, title, 'font-size="14" font-weight="bold"')]
    for number, name in enumerate(results["versions"]):
        marks += [dot(18 + 115 * number, 38, name), text(29 + 115 * number, 42, name)]
    for group, cases in groups(results).items():
        y += pitch
        marks.append(text(10, y + 4, group, 'font-weight="bold"'))
        for case in cases:
            y += pitch
            marks.append(text(left - 10, y + 4, case["case"], 'text-anchor="end"'))
            marks.append(f'<path d="M{left} {y}h{full}" stroke="#e8e8e8"/>')
            for name, time in reversed(case["us"].items()):
                marks.append(dot(left + full * min(case["floor_us"] / time, 1.12), y, name))
    grid = [
        f'<path d="M{left + full * percent // 100} 70V{y + 8}" stroke="#ccc"/>'
        + text(left + full * percent / 100, 64, f"{percent}%", 'text-anchor="middle"')
        for percent in range(0, 101, 25)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{y + 20}" '
        'font-family="sans-serif" font-size="11">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(grid + marks)
        + "\n</svg>\n"
    )
