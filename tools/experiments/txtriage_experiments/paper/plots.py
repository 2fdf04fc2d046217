"""Plots of one quantity over several runs or rungs."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from txtriage_experiments import page
from txtriage_experiments.bench import Result
from txtriage_experiments.paper.readings import oversubscribed
from txtriage_experiments.report import colour_of

UNITS = {"txn_per_s": "transactions a second", "aborts_per_s": "aborts a second"}


def grouped_bars(title: str, x_label: str, runs: Mapping[str, Result], field: str) -> Axes:
    """A group for each run and a bar for each rung. Hatching marks more threads than cores."""
    axes = page.new_plot(title, x_label)
    rungs = list(next(iter(runs.values()))["rungs"])
    width = 0.8 / len(rungs)
    for index, name in enumerate(rungs):
        points = [result["rungs"][name] for result in runs.values()]
        places = [group + (index + 0.5) * width - 0.4 for group in range(len(runs))]
        heights = [point[field] or 0 for point in points]
        bars = axes.bar(places, heights, width, color=colour_of(name, rungs), label=name)
        for bar, result in zip(bars, runs.values(), strict=True):
            if oversubscribed(result):
                bar.set(hatch="//", edgecolor="white")
        if field == "txn_per_s":
            low, high = zip(*(point["txn_per_s_quartiles"] for point in points), strict=True)
            axes.vlines(places, low, high, color="#1f2933", linewidth=1)
    axes.set_xticks(range(len(runs)), list(runs))
    axes.set_ylabel(UNITS[field])
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.margins(y=0.25)
    axes.legend(frameon=False, fontsize=8, ncols=len(rungs), loc="upper center")
    return axes


def over_batch_sizes(title: str, unit: str, lines: Mapping[str, Mapping[int, float]]) -> Axes:
    axes = page.new_plot(title, "batch size")
    for label, points in lines.items():
        axes.plot(list(points), list(points.values()), "o-", markersize=4, label=label)
    axes.set(ylabel=unit, ylim=(0, None))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(frameon=False, fontsize=8)
    return axes


def by_rung(title: str, unit: str, values: Mapping[str, float]) -> Axes:
    axes = page.new_plot(title, unit)
    rungs: Sequence[str] = list(values)
    axes.barh(rungs, list(values.values()), 0.6, color=[colour_of(name, rungs) for name in rungs])
    axes.invert_yaxis()
    return axes
