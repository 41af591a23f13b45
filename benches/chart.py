#!/usr/bin/env python3
"""Draws the chart of docs/performance.md: benches/chart.py results.json > docs/images/ratios.svg"""

import json
import sys
from pathlib import Path

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 130, 60, 44, 24


def chart(rows: list[tuple[str, float, float]]) -> str:
    """One bar for each (name, ratio, target)."""
    height = TOP + ROW * len(rows) + 12
    scale = (WIDTH - LEFT - RIGHT) / max(max(ratio, target) for _, ratio, target in rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">Speed as a multiple of the reference PDS; a line marks the target</text>',
    ]
    for index, (name, ratio, target) in enumerate(rows):
        y, mark = TOP + ROW * index, LEFT + target * scale
        colour = "#0b7285" if ratio >= target else "#c2410c"
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.1f}" height="17" fill="{colour}"/>',
            f'<path d="M{mark:.1f} {y - 2}v21" stroke="#111" stroke-width="2"/>',
            f'<text x="{LEFT + max(ratio, target) * scale + 6:.1f}" y="{y + 13}">{ratio:.1f}×</text>',
        ]
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    workloads = json.loads(Path(sys.argv[1]).read_text())["workloads"]
    rows = [(each["name"], each["ratio"], each["target"]) for each in workloads if each["ratio"] and each["target"]]
    print(chart(sorted(rows, key=lambda row: -row[1])))


if __name__ == "__main__":
    main()
