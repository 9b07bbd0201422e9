"""The benchmark's table, and the page and chart that publish it."""

from __future__ import annotations

import json
import math
import re
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from timing import BENCH, BUILD

RESULTS = BUILD / "bench-results"
DOCS = BENCH.parent / "docs"
HEADER = "| Job | Model | onnxedit | Beside it | Goal |\n|---|---|---|---|---|\n"
CHARTED = "bert_base"

rows: list[dict[str, Any]] = []


def line(row: dict[str, Any]) -> str:
    return f"| {' | '.join(row['cells'])} |\n"


def add(
    job: str,
    model: str,
    ours: object,
    beside: object = "",
    goal: str = "",
    bars: tuple[float, float] | None = None,
) -> None:
    """`bars` are our seconds and the fastest peer's."""
    rows.append({"cells": [job, model, str(ours), str(beside), goal], "bars": bars})
    print(line(rows[-1]), end="", flush=True)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def keep(suite: str) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{suite}.json").write_text(json.dumps(rows))
    rows.clear()


def chart(bars: list[tuple[str, float, float]]) -> str:
    """On a logarithmic scale, from a millisecond."""
    left, decade, height = 130, 110, 70 + 34 * len(bars)
    parts = [f'<text x="10" y="20">{CHARTED}: onnxedit (blue) and the fastest peer (grey)</text>']
    for power, label in enumerate(("1 ms", "10 ms", "100 ms", "1 s", "10 s")):
        x = left + power * decade
        parts.append(f'<path d="M{x} 32V{height - 28}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{height - 12}" text-anchor="middle">{label}</text>')
    for index, (job, *times) in enumerate(bars):
        top = 38 + 34 * index
        parts.append(f'<text x="{left - 8}" y="{top + 17}" text-anchor="end">{escape(job)}</text>')
        for y, seconds, colour in zip((top, top + 13), times, ("#1f6feb", "#a0a9b8"), strict=True):
            width = round(decade * math.log10(seconds * 1000))
            parts.append(f'<rect x="{left}" y="{y}" width="{width}" height="12" fill="{colour}"/>')
            parts.append(
                f'<text x="{left + width + 5}" y="{y + 10}">{seconds * 1000:,.0f} ms</text>'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{height}"'
        ' font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def publish(suites: list[str]) -> None:
    """Writes the last results of all suites into the docs."""
    kept = [row for suite in suites for row in json.loads((RESULTS / f"{suite}.json").read_text())]
    page: Path = DOCS / "performance.md"
    table = HEADER + "".join(map(line, kept))
    page.write_text(re.sub(r"^\| Job \|(.+\n)+", lambda _: table, page.read_text(), flags=re.M))
    bars = [
        (row["cells"][0], *row["bars"])
        for row in kept
        if row["bars"] and row["cells"][1] == CHARTED
    ]
    (DOCS / "performance.svg").write_text(chart([bar for bar in bars if math.isfinite(bar[2])]))
