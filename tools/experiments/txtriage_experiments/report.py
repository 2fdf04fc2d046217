"""Benchmark results as one HTML page with plots."""

import json
from collections.abc import Iterable, Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, NullFormatter

from txtriage_experiments import page, table
from txtriage_experiments.rungs import LADDER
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
    if not gains or result["setup"]["rate"]:
        return ""
    best = max(gains, key=lambda name: gains[name])
    if gains[best] <= 1:
        return f"No rung ran faster than {baseline}."
    rate = table.number(result["rungs"][best]["txn_per_s"])
    return (
        f"{best} ran {rate} transactions a second, {gains[best]:.2f} times as many as {baseline}."
    )


def _section(result: Fields) -> Iterator[str]:
    yield page.element("h2", table.title(result))
    yield page.element("p", headline(result), "lead")
    yield page.plots(throughput_plot(result), cpu_plot(result), latency_plot(result))
    if table.has_breakdown(result):
        yield page.plots(breakdown_plot(result))
    yield from (page.table(table.rows(result, columns)) for columns in table.column_sets(result))
    yield page.element("p", table.caption(result), "caption")
    yield from (page.element("p", note, "note") for note in result["notes"])
    yield page.details("Machine, seed and settings", json.dumps(result["setup"], indent=2))


def throughput_plot(result: Fields) -> Axes:
    axes = _bars(result, "txn_per_s", "Throughput", "transactions a second (dots are slices)")
    for row, rung in enumerate(result["rungs"].values()):
        rates = rung["txn_per_s_slices"]
        axes.plot(rates, [row + 0.38] * len(rates), ".", color="#1f2933", markersize=3)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def cpu_plot(result: Fields) -> Axes:
    return _bars(result, "server_cpu_us_per_txn", "Server CPU", "microseconds a transaction")


def latency_plot(result: Fields, title: str = "Latency") -> Axes:
    axes = page.new_plot(title, "microseconds")
    for (name, rung), colour in zip(result["rungs"].items(), _colours(result), strict=True):
        if rung["latency_curve_us"]:
            percents, latencies = zip(*rung["latency_curve_us"], strict=True)
            rate = EngFormatter(sep="", places=0)(rung["latency_at_txn_per_s"])
            axes.plot(latencies, percents, color=colour, label=f"{_plain(name)} at {rate}/s")
    axes.set(xscale="log", ylim=(0, 101), ylabel="% of transactions")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    if axes.lines:
        axes.legend(frameon=False, fontsize=8, loc="best")
    return axes


def breakdown_plot(result: Fields) -> Axes:
    axes = page.new_plot("Where a request's time goes", "mean microseconds", width_inches=6.5)
    timed = {name: table.stages_us(rung) for name, rung in result["rungs"].items()}
    timed = {name: stages for name, stages in timed.items() if stages}
    rows, ends = range(len(timed)), [0.0] * len(timed)
    for (stage, label), colour in zip(table.STAGE_NAMES.items(), COLOURS[1:], strict=False):
        widths = [stages[stage] for stages in timed.values()]
        axes.barh(rows, widths, 0.6, left=ends, color=colour, label=label)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.set_yticks(rows, [_plain(name) for name in timed])
    axes.invert_yaxis()
    axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def _bars(result: Fields, field: str, title: str, unit: str) -> Axes:
    axes = page.new_plot(title, unit)
    values = [rung[field] for rung in result["rungs"].values()]
    rows = range(len(values))
    bars = axes.barh(rows, [value or 0 for value in values], 0.6, color=_colours(result))
    axes.bar_label(bars, [table.number(value) for value in values], padding=3, fontsize=9)
    axes.set_yticks(rows, [_plain(name) for name in result["rungs"]])
    axes.invert_yaxis()
    axes.margins(x=0.25)
    return axes


def _colours(result: Fields) -> list[str]:
    return [colour_of(name, result["rungs"]) for name in result["rungs"]]


def colour_of(name: str, rungs: Iterable[str]) -> str:
    """A rung of the ladder has the same colour in every plot. Others take those that are left."""
    shown, ladder = list(rungs), list(LADDER)
    usual = {one: COLOURS[ladder.index(one)] for one in shown if one in ladder[: len(COLOURS)]}
    others = [one for one in shown if one not in usual]
    spare = [colour for colour in [*COLOURS[1:], *MORE_COLOURS] if colour not in usual.values()]
    return usual.get(name) or spare[others.index(name) % len(spare)]


def _plain(name: str) -> str:
    """matplotlib would read a policy file's name between dollar signs as mathematics."""
    return name.replace("$", r"\$")
