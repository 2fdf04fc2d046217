from itertools import pairwise

import pytest

from txtriage_base.errors import InputError
from txtriage_control import BYPASS, Policy, Rule
from txtriage_experiments.rungs import LADDER, Rung, rung
from txtriage_experiments.series import paced_load
from txtriage_experiments.slices import Load
from txtriage_workloads import TransactionType, Workload

WORKLOAD = Workload(
    "shop",
    "{}",
    1,
    (
        TransactionType(0, "buy", 20, 8, group=0, priority=2),
        TransactionType(1, "pay", 20, 8, group=0, priority=1),
        TransactionType(2, "look", 4, 100, group=1, priority=0),
    ),
)


def policy_of(name, **base):
    return rung(name, Policy(**base), WORKLOAD).policy


def test_udp_is_the_switch_bypassed():
    assert policy_of("udp") == BYPASS


def test_each_rung_adds_one_technique_to_the_one_before():
    ladder = [dict(policy_of(name)) for name in ("udp", "steer", "batch", "reorder", "adaptive")]
    added = [
        [key for key in after if after[key] != before[key]] for before, after in pairwise(ladder)
    ]
    assert added == [["rss"], ["batching"], ["rules"], ["batching"]]


def test_no_two_rungs_are_the_same():
    rungs = [rung(name, Policy(), WORKLOAD) for name in LADDER]
    assert len({(one.policy, one.pipelined) for one in rungs}) == len(LADDER)


def test_clients_bundle_only_on_pipelined_rungs_and_the_switch_does_as_it_would():
    names = [*LADDER, "adaptive+pipelined"]
    bundling = [name for name in names if rung(name, Policy(), WORKLOAD).pipelined]
    assert bundling == ["pipelined", "adaptive+pipelined"]
    assert [policy_of(name) for name in bundling] == [BYPASS, policy_of("adaptive")]


def test_a_technique_can_be_switched_on_alone():
    assert policy_of("udp+adaptive") == BYPASS.but(batching="adaptive")


def test_reordering_follows_the_workloads_groups_unless_the_deployment_has_rules():
    advised = [(rule.type, rule.queue, rule.priority) for rule in policy_of("reorder").rules]
    assert advised == [(("buy",), "buy", 2), (("pay",), "buy", 1), (("look",), "look", 0)]
    own = (Rule(type=("look",), queue="direct"),)
    assert policy_of("reorder", rules=own).rules == own
    assert policy_of("batch", rules=own).rules == ()


@pytest.mark.parametrize("rss", ["off", "standard"])
def test_a_weaker_rss_holds_for_every_rung(rss):
    assert {policy_of(name, rss=rss).rss for name in ("udp", "steer", "adaptive")} == {rss}


@pytest.mark.parametrize(
    ("name", "advice"), [("bacth", "`batch`"), ("udp+stear", "`steer`"), ("local+batch", "network")]
)
def test_a_wrong_name_gets_advice(name, advice):
    with pytest.raises(InputError, match=advice):
        policy_of(name)


@pytest.mark.parametrize(
    ("pipelined", "in_flight", "together"), [(True, 1024, 16), (True, 8, 1), (False, 1024, 1)]
)
def test_only_pipelining_clients_are_paced_in_groups(pipelined, in_flight, together):
    paced = paced_load(Rung("a", None, pipelined), Load(64, in_flight), 1000)
    assert paced == Load(64, rate=800, together=together)
