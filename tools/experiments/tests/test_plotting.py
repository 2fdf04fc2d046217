from pathlib import Path

import pytest

from txtriage_base.errors import InputError
from txtriage_experiments import plotting
from txtriage_experiments.slices import Spread


def plot():
    return plotting.new_plot("Title", "x", "y")


def keys(axes):
    return [text.get_text() for text in axes.figure.legends[0].get_texts()]


def test_quartiles_become_error_bars_and_the_papers_numbers_marks():
    axes = plot()
    plotting.lines(axes, {"ours": {1: Spread(10, 8, 13), 2: None, 3: 20}}, paper={3: 25})
    line, _, (error_bars,) = axes.containers[0]
    assert line.get_xydata().tolist() == [[1, 10], [3, 20]]
    assert error_bars.get_segments()[0].tolist() == [[1, 8], [1, 13]]
    assert axes.lines[-1].get_xydata().tolist() == [[3, 25]]
    assert keys(axes) == ["ours", "the paper"]


@pytest.mark.parametrize(("largest", "scale"), [(50, "linear"), (5000, "log")])
def test_an_axis_is_logarithmic_where_values_span_decades(largest, scale):
    axes = plot()
    plotting.bars(axes, {"small": 10, "large": largest})
    assert axes.get_xscale() == scale
    assert (axes.get_xlim()[0] == 0) == (scale == "linear")


def test_series_differ_without_colour():
    styles = [plotting.style(index) for index in range(8)]
    assert len({one.hatch for one in styles}) == len({one.marker for one in styles}) == 8


def test_a_users_names_stay_text():
    name = r"_cost $\notacommand{$"
    axes = plotting.new_plot(name, name, name)
    plotting.grouped_bars(axes, {name: {name: 1}})
    assert plotting.image(axes).decode().count(f"<!-- {name} -->") == 5


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]
)
def test_a_files_name_chooses_its_format(tmp_path, name, start):
    plotting.save(plot(), tmp_path / name)
    written = (tmp_path / name).read_bytes()
    assert written.startswith(start)
    assert b"/Type3" not in written


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match=r"must end in \.svg, \.png or \.pdf"):
        plotting.kind_of(Path("a.jpg"))


def test_a_solid_line_has_no_empty_dash_pattern_which_some_viewers_do_not_draw(tmp_path):
    axes = plot()
    plotting.lines(axes, {"solid": {1: 1, 2: 2}})
    axes.figure.savefig(tmp_path / "plot.svg")
    assert "stroke-dasharray: ;" not in (tmp_path / "plot.svg").read_text()
