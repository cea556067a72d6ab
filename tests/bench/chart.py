"""A bar chart of Rowmill's leads, as SVG."""

import math
from typing import NamedTuple

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 130, 50, 56, 18
TICKS = [0.5, 1, 2, 4, 8, 16, 32, 64]
STYLE = """text { font: 12px sans-serif; fill: #222 } .set { font-weight: bold }
.job { text-anchor: end } .tick { text-anchor: middle; fill: #666 } line { stroke: #ddd }
.ahead { fill: #2b7bba } .behind { fill: #c0392b } circle { fill: #fff; stroke: #222 }"""


class Lead(NamedTuple):
    """How many times as fast as the faster peer Rowmill is, and `cp` of the job's input."""

    job: str
    rowmill: float
    floor: float


def place(lead: float) -> float:
    """Where a lead is on the logarithmic axis. One beyond the axis is at its end."""
    share = math.log(lead / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + min(max(share, 0), 1) * (WIDTH - LEFT - RIGHT), 1)


def bar(lead: Lead, y: int) -> str:
    """One job's name, bar, floor and figure."""
    start, end = sorted([place(1), place(lead.rowmill)])
    side = "ahead" if lead.rowmill >= 1 else "behind"
    return (
        f'<text class="job" x="{LEFT - 8}" y="{y}">{lead.job}</text>'
        f'<rect class="{side}" x="{start}" y="{y - 10}" width="{end - start:.1f}" height="12"/>'
        f'<circle cx="{place(lead.floor)}" cy="{y - 4}" r="3.5"/>'
        f'<text class="job" x="{WIDTH - 4}" y="{y}">{lead.rowmill:.1f}x</text>'
    )


def draw(sets: dict[str, list[Lead]]) -> str:
    """The chart of each set's leads, best first."""
    rows, y = [], TOP
    for name, leads in sets.items():
        y += ROW // 2
        rows.append(f'<text class="set" x="4" y="{y}">{name}</text>')
        for lead in sorted(leads, key=lambda lead: -lead.rowmill):
            y += ROW
            rows.append(bar(lead, y))
        y += ROW
    grid = [
        f'<line x1="{place(tick)}" x2="{place(tick)}" y1="{TOP - 6}" y2="{y}"/>'
        f'<text class="tick" x="{place(tick)}" y="{TOP - 12}">{tick}x</text>'
        for tick in TICKS
    ]
    title = "Speed, as a multiple of the fastest peer's. Bars are Rowmill. Circles are cp of the job's input."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y}">',
            f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
            f'<text x="4" y="18">{title}</text>',
            *grid,
            *rows,
            "</svg>\n",
        ]
    )
