"""Results as charts, in SVG."""

import html
import math

from sidebyside.report import Results, groups

COLOURS = {
    "ndmove": "#000000",
    "PyTorch": "#d55e00",
    "deterministic": "#cc79a7",
    "torch.compile": "#e69f00",
    "CuPy": "#009e73",
    "NumPy": "#009e73",
    "JAX": "#0072b2",
    "OpenCV": "#56b4e9",
}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'


def dot(x: float, y: float, name: str) -> str:
    fill = "none" if name == "ndmove" else COLOURS[name]
    radius = 5.5 if name == "ndmove" else 3
    style = f'fill="{fill}" stroke="{COLOURS[name]}" stroke-width="1.6"'
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="{radius}" {style}/>'


def page(results: Results, title: str, marks: list[str], height: int) -> str:
    title += f" on {results['device'].split(',')[0]}"
    legend = [text(10, 20, title, 'font-size="14" font-weight="bold"')]
    for number, name in enumerate(results["versions"]):
        legend += [dot(18 + 115 * number, 38, name), text(29 + 115 * number, 42, name)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" '
        'font-family="sans-serif" font-size="11">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(legend + marks)
        + "\n</svg>\n"
    )


def shares(results: Results) -> str:
    """A line for each case, with a dot at each library's share of the floor's rate."""
    left, full, pitch, y = 190, 530, 15, 62
    marks = []
    for group, cases in groups(results).items():
        if "floor_us" not in cases[0]:
            continue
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
    return page(results, "Share of memory speed (floor / time)", grid + marks, y + 20)


def panel(kind: str, rungs: dict[int, dict[str, float]], left: int, top: int) -> list[str]:
    """Each library's times, by the power of two of the size. Both axes are logarithmic."""
    width, height, first, last = 140, 120, min(rungs), max(rungs)
    logs = [math.log10(us) for times in rungs.values() for us in times.values()]
    low, high = math.floor(min(logs)), math.floor(max(logs)) + 1

    def x(power: int) -> float:
        return left + width * (power - first) / max(last - first, 1)

    def y(log: float) -> float:
        return top + height * (high - log) / (high - low)

    marks = [text(left, top - 8, kind, 'font-weight="bold"')]
    for log in range(low, high + 1):
        marks.append(f'<path d="M{left} {y(log):.0f}h{width}" stroke="#e8e8e8"/>')
        marks.append(text(left - 4, y(log) + 4, f"{10.0**log:g}", 'text-anchor="end"'))
    for power in list(rungs)[::2]:
        marks.append(text(x(power), top + height + 14, f"2^{power}", 'text-anchor="middle"'))
    for name, colour in COLOURS.items():
        points = [
            f"{x(k):.1f},{y(math.log10(us[name])):.1f}" for k, us in rungs.items() if name in us
        ]
        if points:
            style = f'fill="none" stroke="{colour}" stroke-width="1.6"'
            marks.append(f'<polyline points="{" ".join(points)}" {style}/>')
    return marks


def ladders(results: Results) -> str:
    """A panel for each kind of call, with its time against its size."""
    kinds: dict[str, dict[int, dict[str, float]]] = {}
    for case in (case for case in results["cases"] if "@" in case["case"]):
        kind, power = case["case"].split("@")
        kinds.setdefault(kind, {})[int(power)] = case["us"]
    marks = []
    for number, (kind, rungs) in enumerate(kinds.items()):
        marks += panel(kind, rungs, 50 + 195 * (number % 4), 80 + 175 * (number // 4))
    height = 60 + 175 * math.ceil(len(kinds) / 4)
    return page(results, "Microseconds against elements moved", marks, height)


def chart(results: Results) -> str:
    has_ladder = any(group.endswith("ladder") for group in groups(results))
    return ladders(results) if has_ladder else shares(results)
