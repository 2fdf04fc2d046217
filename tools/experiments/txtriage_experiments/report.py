"""Benchmark results as one HTML page with plots."""

import json
from collections.abc import Iterable, Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from txtriage_experiments import page, plotting, table
from txtriage_experiments.row_plots import sweep_plots, value_of
from txtriage_experiments.rows import class_rows_of
from txtriage_experiments.rungs import LADDER
from txtriage_experiments.slices import Spread
from txtriage_experiments.table import Fields

# Okabe and Ito's colours, which stay apart for colour-blind readers, after a grey for `local`.
COLOURS = ["#9aa5b1", "#d55e00", "#e69f00", "#56b4e9", "#009e73", "#0072b2", "#cc79a7", "#000000"]
MORE_COLOURS = ["#882255", "#999933", "#332288"]


def report(title: str, results: Sequence[Fields]) -> str:
    introduction = (
        "A switch batches, reorders and steers requests on their way to an in-memory database. "
        "Each rung is one configuration: udp has no triaging, and local has no network at all."
    )
    sections = [part for result in results for part in _section(result)]
    return page.page(title, [page.element("p", introduction, "caption"), *sections])


def headline(result: Fields) -> str:
    """Say what the best networked rung gained, or that none did."""
    baseline = result["baseline"]
    gains = {
        name: rung["gain"]["median"]
        for name, rung in result["rungs"].items()
        if name not in (baseline, "local") and rung["gain"]
    }
    if not gains or result["setup"]["rate"] or result["setup"].get("classes"):
        return ""
    best = max(gains, key=lambda name: gains[name])
    if gains[best] <= 1:
        return f"No rung ran faster than {baseline}."
    rate = table.number(result["rungs"][best]["txn_per_s"])
    return (
        f"{best} ran {rate} transactions a second, {gains[best]:.2f} times as many as {baseline}."
    )


def plots_of(result: Fields) -> list[Axes]:
    """Of a benchmark's result or a sweep's, with the most telling first."""
    if "swept" in result:
        return sweep_plots(result)
    plots = [throughput_plot(result), cpu_plot(result)]
    plots.insert(0 if result["setup"]["rate"] else len(plots), latency_plot(result))
    if result["setup"].get("classes"):
        plots.insert(0, classes_plot(result))
    return [*plots, breakdown_plot(result)] if table.has_breakdown(result) else plots


def _section(result: Fields) -> Iterator[str]:
    yield page.element("h2", table.title(result))
    if "swept" not in result:
        yield page.element("p", headline(result), "lead")
    yield page.plots(*plots_of(result))
    yield from map(page.table, table.all_rows(result))
    yield page.element("p", table.caption(result), "caption")
    yield from (page.element("p", note, "note") for note in result["notes"])
    yield page.details("Machine, seed and settings", json.dumps(result["setup"], indent=2))


def throughput_plot(result: Fields) -> Axes:
    axes = plotting.new_plot("Throughput", "transactions a second")
    rates = {name: Spread.of(rung["txn_per_s_slices"]) for name, rung in result["rungs"].items()}
    plotting.bars(axes, rates)
    return axes


def cpu_plot(result: Fields) -> Axes:
    axes = plotting.new_plot("Server CPU", "microseconds a transaction")
    costs = {name: rung["server_cpu_us_per_txn"] for name, rung in result["rungs"].items()}
    plotting.bars(axes, costs)
    return axes


def latency_plot(result: Fields, title: str = "Latency") -> Axes:
    axes = plotting.new_plot(title, "microseconds", "% of transactions")
    rate = EngFormatter(sep="")
    curves = {
        f"{name} at {rate(float(f'{at:.3g}'))}/s": rung["latency_curve_us"]
        for name, rung in result["rungs"].items()
        if (at := rung["latency_at_txn_per_s"]) is not None
    }
    plotting.distributions(axes, curves)
    return axes


def classes_plot(result: Fields) -> Axes:
    width_inches = max(4.4, 1.4 * len(result["rungs"]))  # Their names stand side by side.
    axes = plotting.new_plot("Latency by class", "", "median, microseconds", width_inches)
    series: dict[str, dict[str, plotting.Value]] = {}
    for row in class_rows_of([result]):
        series.setdefault(str(row["client_class"]), {})[row["rung"]] = value_of(row, "p50_us")
    plotting.grouped_bars(axes, series)
    return axes


def breakdown_plot(result: Fields) -> Axes:
    axes = plotting.new_plot("Where a request's time goes", "mean microseconds")
    rows = {
        name: {label: stages[stage] for stage, label in table.STAGE_NAMES.items()}
        for name, rung in result["rungs"].items()
        if (stages := table.stages_us(rung))
    }
    plotting.stacked_bars(axes, rows)
    return axes


def colour_of(name: str, rungs: Iterable[str]) -> str:
    """A rung of the ladder has the same colour in every plot. Others take those that are left."""
    shown, ladder = list(rungs), list(LADDER)
    usual = {one: COLOURS[ladder.index(one)] for one in shown if one in ladder[: len(COLOURS)]}
    others = [one for one in shown if one not in usual]
    spare = [colour for colour in [*COLOURS[1:], *MORE_COLOURS] if colour not in usual.values()]
    return usual.get(name) or spare[others.index(name) % len(spare)]
