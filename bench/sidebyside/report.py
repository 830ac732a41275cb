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
    return f"| {first:<20} | " + " | ".join(f"{cell:>13}" for cell in rest) + " |"


def heading(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    names = ["floor", *results["versions"], "against best"]
    return (
        f"{results['device']}\n{versions}\nMicroseconds a call. The last column is the fastest "
        f"peer's time over ours: under 1 is a loss.\n\n{cells('case', names)}\n"
        + cells("---", ["---:"] * len(names))
    )


def row(results: Results, case: Results) -> str:
    times = case["us"]
    peers = [time for name, time in times.items() if name != "ndmove"]
    columns = [f"{times[name]:.0f}" if name in times else "-" for name in results["versions"]]
    against = f"{min(peers) / times['ndmove']:.2f}" if peers else "-"
    return cells(case["case"], [f"{case['floor_us']:.0f}", *columns, against])


def shares(cases: list[Results], name: str) -> list[float]:
    return [case["floor_us"] / case["us"][name] for case in cases if name in case["us"]]


def groups(results: Results) -> dict[str, list[Results]]:
    grouped: dict[str, list[Results]] = {}
    for case in results["cases"]:
        grouped.setdefault(case["group"], []).append(case)
    return grouped


def summary(results: Results) -> str:
    lines = ["", "Geometric mean of floor / time, over the cases that each library ran:"]
    for group, cases in groups(results).items():
        means = [
            f"{name} {statistics.geometric_mean(ran):.0%}"
            for name in results["versions"]
            if (ran := shares(cases, name))
        ]
        lines.append(f"- {group}: {', '.join(means)}")
    return "\n".join(lines)


def chart(results: Results) -> str:
    """A line for each case, with a dot at each library's share of the floor's rate."""
    left, full, pitch, y = 160, 560, 15, 62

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
