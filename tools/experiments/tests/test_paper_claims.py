import pytest

from txtriage_experiments.paper.claims import Claim, Verdict, overall
from txtriage_experiments.paper.microarchitecture import parse_counts
from txtriage_experiments.paper.readings import overhead, ratio
from txtriage_experiments.slices import Spread


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (Claim("", 2, Spread(2.2, 2.1, 2.3)), "reproduced"),
        (Claim("", 2, Spread(3, 2.9, 3.1)), "trend only: stronger"),
        (Claim("", 1.1, Spread(1.02, 1.01, 1.03)), "trend only: weaker"),
        (Claim("", 1.1, Spread(1.1, 0.99, 1.2)), "differs"),
        (Claim("", 0.8, Spread(1.2, 1.2, 1.2)), "differs"),
        (Claim("", 0.7, Spread(0.65, 0.6, 0.7), neutral=0), "reproduced"),
        (Claim("", 0, Spread(0.1, 0.1, 0.1), quoted="lower"), "trend only"),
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
