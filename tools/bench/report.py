"""The benchmark's table and chart."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from harness import Row

HEADER = "| Case | Beside | Ours | Theirs | Ratio | Target | Met |\n|---|---|--:|--:|--:|--:|---|"


def figure(value: float, unit: str) -> str:
    if unit == "s" and value < 0.1:
        value, unit = value * 1000, "ms"
    digits = f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
    return f"{digits} {unit}".strip()


def table_line(row: Row) -> str:
    cells = [row.case, row.peer, figure(row.ours, row.unit), figure(row.theirs, row.unit)]
    cells += [f"{row.ratio:.3f}", f"{row.target:.3g}", "yes" if row.met else "**no**"]
    return f"| {' | '.join(cells)} |"


def chart(rows: Sequence[Row]) -> str:
    """An SVG with a bar for each charted row: our time as a share of the peer's."""
    shown = [row for row in rows if row.charted]
    left, top, step = 430, 44, 26
    scale = 330 / max([1.0, *(row.ratio for row in shown)])
    bottom = top + step * len(shown)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{bottom + 12}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20" font-weight="bold">Time, as a share of the peer\'s</text>',
        f'<text x="{left + scale:.0f}" y="{top - 6}" text-anchor="middle">1</text>',
        f'<path d="M{left + scale:.0f} {top - 2}V{bottom}" stroke="#888" stroke-dasharray="4"/>',
    ]
    for index, row in enumerate(shown):
        y, width = top + step * index, row.ratio * scale
        label = escape(f"{row.case}, beside {row.peer}".replace("`", ""))
        parts += [
            f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y}" width="{width:.0f}" height="18" fill="#2a6fb0"/>',
            f'<text x="{left + width + 6:.0f}" y="{y + 14}">{row.ratio:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
