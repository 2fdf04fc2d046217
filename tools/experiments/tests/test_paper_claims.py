import os
import subprocess
import sys

import pytest

from txtriage_experiments.paper.claims import Claim, Verdict, overall
from txtriage_experiments.paper.conditions import all_programs_cpu_seconds
from txtriage_experiments.paper.figures import Figure
from txtriage_experiments.paper.microarchitecture import parse_counts
from txtriage_experiments.paper.readings import overhead, ratio
from txtriage_experiments.slices import Spread

STRADDLES = "the spread covers both the paper's size and another"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (Claim("", 2, Spread(2.2, 2.1, 2.3)), "reproduced"),
        (Claim("", 7.95, Spread(9.95, 9.8, 10.1)), "reproduced: stronger"),
        (Claim("", 7.95, Spread(9, 7.4, 10.5)), "reproduced"),
        (Claim("", 7.95, Spread(6.32, 5.1, 7.4)), f"inconclusive: {STRADDLES}"),
        (Claim("", 2, Spread(3, 2.9, 3.1), is_cost=True), "trend only: a larger cost"),
        (Claim("", 2, Spread(2.2, 2, 3), is_cost=True), f"inconclusive: {STRADDLES}"),
        (Claim("", 1.1, Spread(1.02, 1.01, 1.03)), "trend only: weaker"),
        (
            Claim("", 1.1, Spread(1.1, 0.99, 1.2)),
            "inconclusive: the quartiles lie on both sides of no change",
        ),
        (Claim("", 0.8, Spread(1.2, 1.2, 1.2)), "differs: no change, or the other way"),
        (Claim("", 0.7, Spread(0.65, 0.6, 0.7), neutral=0), "reproduced"),
        (
            Claim("", 0, Spread(0.1, 0.1, 0.1), quoted="lower"),
            "trend only: the paper gives no number",
        ),
        (Claim("", 2, Spread(2, 2, 2), obstacle="few cores"), "not measurable: few cores"),
        (Claim("", 2), "not measurable: nothing completed"),
    ],
)
def test_a_verdict_compares_the_size_and_direction_of_an_effect(claim, verdict):
    assert claim.cells()[-1] == verdict


def test_a_figure_has_the_verdict_of_its_weakest_measurable_claim():
    good, bad, unknown = Claim("", 2, Spread(2, 2, 2)), Claim("", 2, Spread(1, 1, 1)), Claim("", 2)
    assert overall([good, unknown]) == Verdict.REPRODUCED
    assert overall([good, bad, unknown]) == Verdict.DIFFERS
    assert overall([unknown]) == Verdict.NOT_MEASURABLE


@pytest.mark.parametrize(
    ("foreign_cores", "rounds", "failed", "verdict"),
    [
        (0.05, 30, 0, "reproduced"),
        (0.9, 30, 0, "inconclusive: other work took 0.90 cores"),
        (0, 3, 0, "inconclusive: 3 rounds are too few"),
        (0, 30, 7, "inconclusive: 7 requests failed"),
    ],
)
def test_a_disturbed_run_decides_nothing_however_narrow_its_spread(
    foreign_cores, rounds, failed, verdict
):
    run = {
        "setup": {"busy_threads": os.cpu_count(), "rounds": rounds},
        "rungs": {"udp": {"failed": failed, "unknown": 0}},
        "foreign_cores": foreign_cores,
    }
    figure = Figure("", "", [Claim("", 7.95, Spread(8, 7.9, 8.1))], runs={"ycsb": run})
    assert figure.claims[0].cells()[-1].startswith(verdict)


def test_the_work_of_a_program_that_has_ended_counts_as_foreign():
    before = all_programs_cpu_seconds()
    subprocess.run([sys.executable, "-Sc", "import time\nwhile time.process_time() < 0.3: pass"])
    assert all_programs_cpu_seconds() - before >= 0.25


def test_ratios_are_taken_within_rounds():
    slices = {"local": [100, 200, 400], "udp": [10, 40, 120]}
    result = {"rungs": {name: {"txn_per_s_slices": rates} for name, rates in slices.items()}}
    assert ratio(result, "udp", "local").median == pytest.approx(0.2)
    assert ratio(result, "rdma", "local") is None
    lost = overhead(result)
    assert (lost.low, lost.median, lost.high) == pytest.approx((0.75, 0.8, 0.85))


def test_events_that_the_cpu_lacks_are_left_out():
    output = "2001.5,msec,cpu-clock,2001,100.00,1.0,CPUs\n<not supported>,,cycles,0,100.00,,\n\n"
    assert parse_counts(output) == {"cpu-clock": 2001.5}
