from collections import Counter
from dataclasses import replace

import pytest

from txtriage_experiments.slices import Slice, Spread, gain, percentiles_us
from txtriage_experiments.summary import limited_by, summarise
from txtriage_experiments.table import stages_us


def slice_of(txn_per_s, latency_ns=None, **moved):
    defaults = {"transactions": 1000, "packets": 100, "on_core_packets": 50, "aborts": 4}
    busy = {"server_busy_seconds": 0.5, "server_busy_seconds_each": 0.5}
    return Slice(
        txn_per_s,
        0.5,
        Counter(completed=1000, retries=1),
        Counter(read=750, update=250),
        Counter(latency_ns or {}),
        defaults | busy | moved,
        0.5,
    )


def test_gain_pairs_slices_by_round_so_that_drift_cancels():
    baseline = [slice_of(rate) for rate in (100, 10, 50)]
    triaged = [slice_of(rate) for rate in (400, 40, 200)]
    assert gain(triaged, baseline) == Spread(4, 4, 4)


def test_one_disturbed_slice_moves_neither_median_nor_quartiles_far():
    assert Spread.of([9, 10, 10, 11, 1000]) == Spread(10, 10, 11)


def test_a_baseline_that_completed_nothing_gives_no_gain():
    assert gain([slice_of(5)], [slice_of(0)]) is None


def test_percentiles_are_the_smallest_values_that_cover_their_share():
    histogram = Counter({1000: 500, 2000: 490, 30_000: 9, 900_000: 1})
    assert percentiles_us(histogram, [50, 50.1, 99, 99.9, 100]) == [1, 2, 2, 30, 900]
    assert percentiles_us(Counter(), [50]) == [None]


def test_latency_comes_from_the_open_loop_and_costs_from_the_saturated_slices():
    saturated = [slice_of(2000, {9_000_000: 10}, **{"drains.full": 3, "drains.ticked": 1})] * 2
    open_loop = [slice_of(1600, {50_000: 1}, packets=1000), slice_of(1600, {70_000: 3})]
    summary = summarise(saturated, open_loop, [slice_of(500)] * 2)
    assert (summary["txn_per_s"], summary["gain"]["median"]) == (2000, 4)
    assert (summary["p50_us"], summary["latency_at_txn_per_s"]) == (70, 1600)
    assert summary["server_cpu_us_per_txn"] == pytest.approx(500)
    assert (summary["txns_per_packet"], summary["on_core_share"]) == (10, 0.5)
    assert (summary["aborts_per_s"], summary["ticked_share"], summary["retries"]) == (8, 0.25, 4)
    assert summary["mix"] == {"read": 0.75, "update": 0.25}


@pytest.mark.parametrize(
    ("slow", "p99_us", "overloaded"), [(0, 50, 0), (2, 50, 2), (3, 9000, 0), (5, 9000, 0)]
)
def test_overloaded_slices_are_counted_apart_unless_they_are_the_most(slow, p99_us, overloaded):
    paced = [slice_of(800, {9_000_000 if n < slow else 50_000: 100}) for n in range(5)]
    summary = summarise([slice_of(1000)], paced, [slice_of(1000)])
    assert (summary["steady_p99_us"], summary["overloaded_slices"]) == (p99_us, overloaded)
    assert summary["p99_us"] == (9000 if slow else 50)
    assert summary["p50_us_slices"].count(9000) == slow


def test_a_brief_stall_stays_in_the_tail():
    paced = [slice_of(800, {50_000: 60, 9_000_000: 40}), *[slice_of(800, {50_000: 100})] * 4]
    assert summarise([slice_of(1000)], paced, [slice_of(1000)])["steady_p99_us"] == 9000


def test_the_breakdown_gives_the_switch_what_the_timestamps_of_client_and_server_leave():
    sums = {"kernel_receive_ns": 8000, "waiting_ns": 4000, "execution_ns": 2000, "send_ns": 6000}
    stages = {f"stages.{name}": total for name, total in {"requests": 2, **sums}.items()}
    slices = [replace(slice_of(1000, {20_000: 1, 60_000: 1}, **stages), late_ns=10_000)]
    summary = summarise(slices, slices, slices)
    server = {"kernel_receive": 4, "waiting": 2, "execution": 1, "send": 3}
    assert summary["breakdown_us"] == {"switch": 30, **server}
    assert stages_us(summary) == {"client": 5, "switch": 25, **server}


@pytest.mark.parametrize(
    ("server", "load", "limit"),
    [
        (0.97, 1.0, "server"),
        (0.6, 0.99, "load side"),
        (0.6, 0.5, "requests in flight"),
        (0.6, None, "requests in flight"),
    ],
)
def test_the_limit_is_whichever_side_was_saturated(server, load, limit):
    assert limited_by({"server_busy_share": server, "load_busy_share": load}) == limit
