"""Who may look at whom."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from course_utils.display.pictures import BLUE, FAINT, Picture, new_figure
from course_utils.display.text import drawable


def show_masks(masks: Mapping[str, Any], tokens: Sequence[str] | None = None) -> Picture:
    """Square boolean masks side by side. A dark cell lets its row's token see its column's.

    Of a pair, each has a cross where it allows what the other does not.
    """
    summaries, grids = [], {name: np.asarray(mask, dtype=bool) for name, mask in masks.items()}
    is_pair = len(grids) == 2 and len({mask.shape for mask in grids.values()}) == 1
    key: list[Any] = [Patch(color=BLUE), Patch(color=FAINT)]
    with new_figure(min(8.6, 4.0 * len(masks)), 4.4 if len(masks) < 3 else 3.6) as figure:
        panels = figure.subplots(1, len(masks), squeeze=False)[0]
        for axes, (name, mask) in zip(panels, grids.items(), strict=True):
            colours, gap = ListedColormap([FAINT, BLUE]), 0.6 * (len(mask) <= 40)
            axes.pcolormesh(mask, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=gap)
            axes.set(title=drawable(name), aspect="equal", xlabel="looks at this one")
            if is_pair:
                rows, columns = np.nonzero(mask & np.logical_xor(*grids.values()))
                size = 110 / len(mask)
                axes.plot(columns + 0.5, rows + 0.5, "x", color="white", ms=size, mew=size / 6)
            axes.invert_yaxis()
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0, labelsize=8)
            if tokens is not None:
                places, words = np.arange(len(mask)) + 0.5, [drawable(str(t)) for t in tokens]
                axes.set_xticks(places, words, rotation=90 * (max(map(len, words)) > 2))
                axes.set_yticks(places, words)
            summaries.append(f"{name}: {mask.sum()} of {mask.size} pairs may attend")
        panels[0].set_ylabel("this token")
        if is_pair:
            cross = Line2D([], [], ls="", marker="x", color="white", mew=1.5)
            key.append((Patch(color=BLUE), cross))
        names = ["may look", "may not", "may look, in this mask only"][: len(key)]
        figure.legend(key, names, loc="outside lower center", ncols=3, frameon=False)
        return Picture.of(figure, f"Attention masks. {'; '.join(summaries)}.")
