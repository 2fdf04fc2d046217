"""The one style of every plot, fit for a paper.

A value is a number, a `Spread` whose quartiles become an error bar, or None where nothing was
measured. Series differ by marker, dashes and hatch as well as by colour.

    axes = new_plot("Throughput", "batch size", "transactions a second")
    lines(axes, {"fixed": {1: Spread(9e4, 8e4, 1e5), 13: 8e5}}, paper={13: 7e5})
    save(axes, Path("throughput.pdf"))
"""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from txtriage_base.errors import InputError
from txtriage_experiments.slices import Spread

Value = Spread | float | None

INK = "#1f2933"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#9aa5b1")
MARKERS = "os^Dv<>PX"
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2), (3, 1, 1, 1, 1, 1))
HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||", "oo")
LOG_SPAN = 30  # An axis whose largest value is this many times its smallest is logarithmic.
# Without a date, the same plot is the same file.
METADATA: dict[str, dict[str, None]] = {
    "svg": {"Date": None},
    "png": {},
    "pdf": {"CreationDate": None},
}
ERROR_BARS: dict[str, Any] = {"elinewidth": 0.9, "capsize": 2}
PAPER_MARKS: dict[str, Any] = {
    "linestyle": "none",
    "marker": "*",
    "markersize": 11,
    "markerfacecolor": "white",
    "markeredgecolor": INK,
    "zorder": 4,
}


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    hatch: str


def style(index: int) -> Style:
    """Of a plot's series, counted from 0. The lists differ in length, so few combinations recur."""
    return Style(
        COLOURS[index % len(COLOURS)],
        MARKERS[index % len(MARKERS)],
        DASHES[index % len(DASHES)],
        HATCHES[index % len(HATCHES)],
    )


def new_plot(title: str, x_label: str, y_label: str = "", width_inches: float = 4.4) -> Axes:
    axes = Figure(figsize=(width_inches, 3.1), layout="constrained").add_subplot()
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def lines(
    axes: Axes,
    series: Mapping[str, Mapping[float, Value]],
    paper: Mapping[float, float] | None = None,
) -> None:
    """A line through each series' points, in their order. Both map x to y."""
    keys: dict[str, Any] = {}
    for index, (name, points) in enumerate(series.items()):
        if measured := _measured(points):
            look, spreads = style(index), list(measured.values())
            keys[name] = axes.errorbar(
                list(measured),
                [one.median for one in spreads],
                _errors(spreads),
                color=look.colour,
                marker=look.marker,
                markersize=4.5,
                linestyle=(0, look.dashes) if look.dashes else "solid",
                **ERROR_BARS,
            )[0]
    if paper:
        keys["the paper"] = axes.plot(list(paper), list(paper.values()), **PAPER_MARKS)[0]
    every = [*series.values(), paper or {}]
    scale(axes, "x", [x for points in every for x in points])
    scale(axes, "y", [y for points in every for y in points.values()])
    legend(axes, keys)


def distributions(axes: Axes, series: Mapping[str, Sequence[Sequence[float]]]) -> None:
    """A cumulative curve through each series' pairs of a percentage and a value."""
    keys: dict[str, Any] = {}
    for index, (name, curve) in enumerate(series.items()):
        if curve:
            look, (percents, values) = style(index), zip(*curve, strict=True)
            keys[name] = axes.plot(
                values,
                percents,
                color=look.colour,
                linestyle=(0, look.dashes) if look.dashes else "solid",
                marker=look.marker,
                markersize=4,
                markevery=(index % 5, 5),
            )[0]
    axes.set_ylim(0, 101)
    scale(axes, "x", [value for curve in series.values() for _, value in curve])
    legend(axes, keys)


def grouped_bars(
    axes: Axes,
    series: Mapping[str, Mapping[str, Value]],
    paper: Mapping[str, Mapping[str, float]] | None = None,
) -> None:
    """Upright bars. Both map a series' name, and then a group's, to a height."""
    paper = paper or {}
    every = [*series.values(), *paper.values()]
    groups = list(dict.fromkeys(group for heights in every for group in heights))
    keys: dict[str, Any] = {}
    marks: dict[float, float] = {}
    width = 0.8 / max(len(series), 1)
    for index, (name, heights) in enumerate(series.items()):
        place = {group: at + (index + 0.5) * width - 0.4 for at, group in enumerate(groups)}
        marks |= {place[group]: height for group, height in paper.get(name, {}).items()}
        if measured := _measured(heights):
            keys[name] = axes.bar(
                [place[group] for group in measured],
                [one.median for one in measured.values()],
                width,
                yerr=_errors(measured.values()),
                **_bar_look(index),
            )[0]
    if marks:
        keys["the paper"] = axes.plot(list(marks), list(marks.values()), **PAPER_MARKS)[0]
    axes.set_xticks(range(len(groups)), groups)
    scale(axes, "y", [height for heights in every for height in heights.values()])
    legend(axes, keys)


def bars(axes: Axes, values: Mapping[str, Value], paper: Mapping[str, float] | None = None) -> None:
    """A level bar for each name, with its value written at its end."""
    paper, rows = paper or {}, {name: row for row, name in enumerate(values)}
    for name, one in _measured(values).items():
        axes.barh(rows[name], one.median, 0.62, xerr=_errors([one]), **_bar_look(rows[name]))
        end = max(one.high, paper.get(name, 0)), rows[name]
        label = _short(one.median)
        axes.annotate(label, end, (7, 0), textcoords="offset points", va="center", fontsize=9)
    if marks := {rows[name]: value for name, value in paper.items() if name in rows}:
        legend(axes, {"the paper": axes.plot(list(marks.values()), list(marks), **PAPER_MARKS)[0]})
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.margins(x=0.2)
    scale(axes, "x", [*values.values(), *paper.values()])


def stacked_bars(axes: Axes, rows: Mapping[str, Mapping[str, float]]) -> None:
    """A level bar for each name, made of its parts from left to right."""
    keys: dict[str, Any] = {}
    ends = [0.0] * len(rows)
    for index, part in enumerate(dict.fromkeys(part for row in rows.values() for part in row)):
        widths = [row.get(part, 0) for row in rows.values()]
        keys[part] = axes.barh(range(len(rows)), widths, 0.62, left=ends, **_bar_look(index))[0]
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    legend(axes, keys)


def scale(axes: Axes, which: Literal["x", "y"], values: Iterable[Value]) -> None:
    """Make an axis logarithmic if the values span decades, and otherwise start it at zero."""
    medians = [one.median for one in _measured(dict(enumerate(values))).values()]
    axis = axes.xaxis if which == "x" else axes.yaxis
    least, most = min(medians, default=0), max(medians, default=0)
    if least > 0 and most >= LOG_SPAN * least:
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1,) if most > 300 * least else (1, 3)))
        axis.set_minor_formatter(NullFormatter())
    elif least >= 0:
        axes.update_datalim([(0, 0)], updatex=which == "x", updatey=which == "y")
        axes.autoscale_view()
        axes.set(**{f"{which}lim": (0, None)})
    axis.set_major_formatter(lambda value, _: _short(value))


def legend(axes: Axes, keys: Mapping[str, Artist]) -> None:
    """Below the plot, where it hides nothing."""
    if keys:
        figure = _figure(axes)
        letters = 14 * figure.get_figwidth()
        columns = max(1, int(letters / (max(map(len, keys)) + 7)))
        figure.legend(
            list(keys.values()),
            list(keys),
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=8,
            handlelength=2.8,
            columnspacing=1.2,
        )


def image(axes: Axes, kind: str = "svg") -> bytes:
    """`kind` is svg, png or pdf. Text is drawn as written, dollar signs and all."""
    figure, file = _figure(axes), io.BytesIO()
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    # Publishers refuse a PDF with Type 3 fonts, which are matplotlib's default.
    with matplotlib.rc_context(
        {"svg.hashsalt": "txtriage", "pdf.fonttype": 42, "text.parse_math": False}
    ):
        figure.savefig(file, format=kind, dpi=200, metadata=METADATA[kind])
    return file.getvalue()


def kind_of(path: Path) -> str:
    """The format that a file's name asks for. Call it before measuring, to refuse a name early."""
    if (kind := path.suffix.lower().removeprefix(".")) not in METADATA:
        raise InputError(f"{path}: the name of a plot must end in .svg, .png or .pdf.")
    return kind


def save(axes: Axes, path: Path) -> None:
    path.write_bytes(image(axes, kind_of(path)))


def _figure(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def _measured(values: Mapping[Any, Value]) -> dict[Any, Spread]:
    return {
        key: value if isinstance(value, Spread) else Spread(value, value, value)
        for key, value in values.items()
        if value is not None
    }


def _errors(spreads: Iterable[Spread]) -> list[tuple[float, ...]] | None:
    """None if no value has a spread, since a cap alone would claim that it had been measured."""
    pairs = [(max(one.median - one.low, 0), max(one.high - one.median, 0)) for one in spreads]
    return list(zip(*pairs, strict=True)) if any(map(any, pairs)) else None


def _bar_look(index: int) -> dict[str, Any]:
    look = style(index)
    return {
        "color": (look.colour, 0.6),
        "hatch": look.hatch,
        "edgecolor": INK,
        "linewidth": 0.6,
        "hatch_linewidth": 0.4,
        "error_kw": {"ecolor": INK, **ERROR_BARS},
    }


def _short(value: float) -> str:
    """To three digits, as 0.25, 140 or 1.52M."""
    rounded = float(f"{value:.3g}")
    return EngFormatter(sep="")(rounded) if abs(rounded) >= 1000 else f"{rounded:g}"
