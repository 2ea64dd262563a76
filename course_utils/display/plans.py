"""Run plans, as a table and as a plot."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from course_utils.display.pictures import SERIES, Picture, new_figure
from course_utils.display.tables import Table, show_table
from course_utils.display.text import drawable
from course_utils.schedule import RunPlan

Plans = RunPlan | Mapping[str, RunPlan]


def show_plans(plans: Plans, unit: str = "examples") -> Table:
    """One plan, or a column for each of several. After packing, the `unit` is "rows"."""
    lines: dict[str, dict[str, object]] = {}
    for name, plan in _named(plans).items():
        figures = {
            key.replace("_", " ").replace("examples", unit): value
            for key, value in plan.summary().items()
        }
        events = zip(("logs", "evaluates", "saves"), plan.events, strict=True)
        figures |= {f"{kind} after update": _briefly(updates) for kind, updates in events}
        for line, value in figures.items():
            lines.setdefault(line, {})[name] = f"{value:,}" if isinstance(value, int) else value
    return show_table(lines)


def show_rates(plans: Plans, title: str = "The learning rate of each update") -> Picture:
    """Plot the learning rate of each update, for one plan or several."""
    named, summaries = _named(plans), []
    with new_figure(8.6, 3.2) as figure:
        axes = figure.subplots()
        for index, (name, plan) in enumerate(named.items()):
            updates = np.unique(np.linspace(0, plan.total_updates - 1, 500).round()).astype(int)
            rates = [plan.rate_at(int(update)) for update in updates]
            style = {**SERIES[index % len(SERIES)], "markevery": max(1, len(updates) // 10)}
            axes.plot(updates + 1, rates, label=drawable(name), mfc="none", **style)
            summaries.append(
                f"{name} has {plan.total_updates} updates, starts at {rates[0]:.2g}, peaks at "
                f"{max(rates):.2g} and ends at {rates[-1]:.2g}"
            )
        axes.set(title=drawable(title), xlabel="update", ylabel="learning rate")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        if len(named) > 1:
            axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), handlelength=3.2)
        return Picture.of(figure, f"{title}: {'; '.join(summaries)}.")


def _named(plans: Plans) -> Mapping[str, RunPlan]:
    return {"the run": plans} if isinstance(plans, RunPlan) else plans


def _briefly(updates: list[int] | None) -> str:
    if updates is None:
        return "each new best"
    shown = updates if len(updates) <= 4 else [*updates[:2], "…", updates[-1]]
    return ", ".join(map(str, shown)) or "never"
