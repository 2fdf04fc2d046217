import pytest

from txtriage_base.errors import InputError
from txtriage_experiments.row_plots import plot


def row(rung, gain, **settings):
    usual = {"batch": None, "window": None, "clients": 64, "in_flight": 1024, "rate": None}
    return {"workload": "ycsb", "rung": rung, "gain": gain, **usual, **settings}


def lines_of(axes):
    names = [text.get_text() for text in axes.figure.legends[0].get_texts()]
    points = [[tuple(xy) for xy in bars.lines[0].get_xydata()] for bars in axes.containers]
    return dict(zip(names, points, strict=True))


def test_a_rung_that_ignores_the_swept_setting_is_a_level_line():
    rows = [row("udp", 1), row("batch", 8, batch=16), row("batch", 3, batch=4)]
    lines = lines_of(plot(rows, "batch", "gain"))
    assert lines == {"udp": [(4, 1), (16, 1)], "batch": [(4, 3), (16, 8)]}


def test_a_second_swept_setting_makes_lines_and_one_that_follows_from_the_first_does_not():
    rows = [
        row("batch", batch, batch=batch, clients=clients, in_flight=32 * clients)
        for batch in (4, 16)
        for clients in (1, 8)
    ]
    assert list(lines_of(plot(rows, "clients", "gain"))) == ["batch, batch 4", "batch, batch 16"]


def test_quartiles_become_error_bars():
    axes = plot([row("batch", 8, batch=4) | {"gain_low": 7, "gain_high": 10}], "batch", "gain")
    (bar,) = axes.containers[0].lines[2][0].get_segments()
    assert bar.tolist() == [[4, 7], [4, 10]]


def test_rows_that_would_hide_each_other_are_refused_until_told_apart():
    rows = [row("udp", 1, mtu=1500), row("udp", 2, mtu=9000)]
    with pytest.raises(InputError, match="Name in `by`"):
        plot(rows, "clients", "gain")
    lines = lines_of(plot(rows, "clients", "gain", by=["mtu"]))
    assert lines == {"udp, mtu 1500": [(64, 1)], "udp, mtu 9000": [(64, 2)]}


@pytest.mark.parametrize(
    ("x", "complaint"), [("clinets", "`clients`"), ("rung", "no numbers"), ("rate", "no numbers")]
)
def test_a_column_that_cannot_be_drawn_is_named(x, complaint):
    with pytest.raises(InputError, match=complaint):
        plot([row("udp", 1)], x, "gain")


def test_latency_against_throughput_follows_the_load_with_a_line_for_each_batch():
    measured = {(4, 100): (99, 5), (4, 900): (80, 70), (16, 900): (890, 9), (16, 100): (98, 20)}
    rows = [
        row("batch", 1, batch=batch, rate=rate, txn_per_s=speed, p99_us=tail)
        for (batch, rate), (speed, tail) in measured.items()
    ]
    assert lines_of(plot(rows, "txn_per_s", "p99_us")) == {
        "batch, batch 4": [(99, 5), (80, 70)],
        "batch, batch 16": [(98, 20), (890, 9)],
    }
