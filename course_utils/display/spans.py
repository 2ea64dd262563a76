"""Bars along a line of tokens: what is kept, windowed or packed."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from course_utils.display.pictures import BLUE, FAINT, MUTED, ORANGE, PALE_BLUE, Picture, new_figure
from course_utils.display.text import drawable

_LOOKS: dict[str, dict[str, Any]] = {
    "solid": {"facecolor": BLUE, "edgecolor": "white"},
    "pale": {"facecolor": PALE_BLUE, "edgecolor": BLUE},
    "hatched": {"facecolor": FAINT, "edgecolor": MUTED, "hatch": "////", "linewidth": 0},
    "alert": {"facecolor": ORANGE, "edgecolor": "white", "hatch": "...."},
}


def show_spans(
    rows: Mapping[str, Sequence[tuple[float, float, str]]],
    title: str,
    x_label: str,
    key: Mapping[str, str],
) -> Picture:
    """A row of (start, end, meaning) bars for each name.

    `key` maps each meaning to its look: "solid", "pale", "hatched" or "alert".
    """
    with new_figure(8.6, 1.35 + 0.3 * len(rows)) as figure:
        axes = figure.subplots()
        for place, bars in enumerate(rows.values()):
            for start, end, meaning in bars:
                axes.barh(place, end - start, 0.72, start, **_LOOKS[key[meaning]])
        axes.set_yticks(range(len(rows)), [drawable(name) for name in rows])
        axes.set(title=drawable(title), xlabel=drawable(x_label), ylim=(len(rows) - 0.4, -0.6))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        handles = [Patch(label=drawable(k), **_LOOKS[look]) for k, look in key.items()]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
        return Picture.of(figure, f"{title}. " + " ".join(map(_describe, rows.items())))


def _describe(row: tuple[str, Sequence[tuple[float, float, str]]]) -> str:
    name, bars = row
    parts = [f"{start:g} to {end:g} {meaning}" for start, end, meaning in bars if end > start]
    return f"{name}: {', '.join(parts[:6])}{', and so on' * (len(parts) > 6)}."
