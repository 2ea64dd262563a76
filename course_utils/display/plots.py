"""Curves, and estimates with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from course_utils.display.pictures import BLUE, MUTED, SERIES, Picture, new_figure
from course_utils.display.text import drawable


class Interval(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def is_rate(self) -> bool: ...


def show_curves(
    curves: Mapping[str, Any],
    title: str,
    x_label: str,
    y_label: str,
    *,
    x: Sequence[float] | Sequence[str] | None = None,
) -> Picture:
    """One line for each name. A 2-D array is one line a seed, drawn as their mean and range.

    A list of estimates is drawn with their intervals. `x` defaults to 1, 2, 3. Strings, such
    as tokens, label evenly spaced points.
    """
    are_words = x is not None and isinstance(x[0], str)
    summaries = []
    with new_figure(8.6, 3.9 if are_words else 3.4) as figure:
        axes = figure.subplots()
        for index, (name, values) in enumerate(curves.items()):
            has_intervals = hasattr(values[0], "low")
            points = [point.value for point in values] if has_intervals else values
            runs = np.atleast_2d(np.asarray(points, dtype=float))
            mean = runs.mean(0)
            places = np.arange(1, len(mean) + 1) if x is None or are_words else np.asarray(x)
            style = SERIES[index % len(SERIES)]
            # Hollow markers of different sizes stay visible where two lines coincide.
            axes.plot(
                places,
                mean,
                label=drawable(name),
                mfc="none",
                ms=(5, 8, 5, 6)[index % 4],
                markevery=max(1, len(mean) // 40),
                **style,
            )
            if has_intervals:
                lows, highs = [p.low for p in values], [p.high for p in values]
                axes.fill_between(places, lows, highs, color=style["color"], alpha=0.12, lw=0)
            elif len(runs) > 1:
                axes.fill_between(
                    places, runs.min(0), runs.max(0), color=style["color"], alpha=0.12
                )
            summaries.append(f"{name} goes from {mean[0]:.3g} to {mean[-1]:.3g}")
        if x is not None and are_words:
            words = [drawable(str(word)).replace(" ", "␣") for word in x]
            axes.set_xticks(
                range(1, len(x) + 1),
                words,
                rotation=45,
                ha="right",
                rotation_mode="anchor",
                family="monospace",
            )
        elif x is not None and len(x) <= 8:
            axes.set_xticks(x)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(title=drawable(title), xlabel=drawable(x_label), ylabel=drawable(y_label))
        axes.grid(axis="y")
        if len(curves) > 1:
            axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), handlelength=3.2)
        return Picture.of(
            figure, f"{title}. Plot of {y_label} by {x_label}: {'; '.join(summaries)}."
        )


def show_estimates(
    estimates: Mapping[str, Interval], title: str, x_label: str, *, zero: str | None = None
) -> Picture:
    """A dot and a 95% interval for each name. `zero` draws and names a line at 0."""
    with new_figure(8.6, 1.15 + 0.42 * len(estimates)) as figure:
        axes = figure.subplots()
        for place, estimate in enumerate(estimates.values()):
            axes.plot([estimate.low, estimate.high], [place, place], color=BLUE, linewidth=2.5)
            axes.plot(estimate.value, place, "o", color=BLUE, markersize=8)
            beside = axes.get_yaxis_transform()
            axes.text(1.02, place, str(estimate), transform=beside, va="center", size=9)
        axes.set_yticks(range(len(estimates)), [drawable(name) for name in estimates])
        axes.set(title=drawable(title), xlabel=drawable(x_label), ylim=(len(estimates) - 0.5, -0.7))
        if all(estimate.is_rate for estimate in estimates.values()):
            axes.set_xlim(-0.03, 1.03)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        if zero:
            axes.axvline(0, color=MUTED, linestyle="--", linewidth=1)
            axes.annotate(
                drawable(zero), (0, -0.45), (4, 0), textcoords="offset points", color=MUTED, size=9
            )
        axes.grid(axis="x")
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        values = "; ".join(f"{name}: {estimate}" for name, estimate in estimates.items())
        return Picture.of(figure, f"{title}. {x_label}. {values}.")
