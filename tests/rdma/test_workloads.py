"""UDP clients run TPC-C and YCSB through the P4 pipeline into NetSilo's queue pairs."""

import pytest
from roce_rig import FULL

from txtriage_experiments.rungs import rung

TRANSACTIONS = 500


def run(rig, policy):
    """Return the server's and the switch's counts for a clean run, and the RoCE frames in it."""
    rig.testbed.apply(policy)
    before = rig.counts()
    outcomes = rig.load(TRANSACTIONS)
    assert outcomes["failed"] == outcomes["unknown"] == 0
    assert rig.violations() == []
    return rig.counts() - before, {kind: counts["seen"] for kind, counts in rig.frames().items()}


@pytest.mark.parametrize(
    ("name", "options", "staged_share"),
    [("tpcc", {"warehouses": 1}, 1 / 2), ("ycsb-a", {"records": 10_000}, 1 / 4)],
    ids=["tpcc", "ycsb"],
)
def test_it_stays_consistent_with_arguments_staged_by_write(rig, name, options, staged_share):
    rig.serve(name, **options)
    counts, frames = run(rig, FULL)
    assert frames["write"] >= counts["staged"] > TRANSACTIONS * staged_share
    assert frames["send"] >= counts["batches"] > 0
    assert frames["response"] > 0


@pytest.mark.parametrize("name", ["rdma", "rdma-batch", "rdma-reorder", "rdma-server-reorder"])
def test_rung_runs_over_roce(rig, name):
    policy = rung(name, FULL, rig.serve("ycsb-a", records=10_000)).policy
    counts, frames = run(rig, policy)
    assert (counts["batches"] > 0) == (frames["write"] > 0) == (policy.batching != "off")
    # The server also counts retries that went round the switch, by UDP.
    assert frames["send"] >= counts["packets"] - counts["way_untouched"] > 0
    assert frames["response"] > 0


def test_staging_alone_leaves_batches_and_responses_on_udp(rig):
    rig.serve("ycsb-a", records=10_000)
    counts, frames = run(rig, FULL.but(rdma="stage"))
    assert frames["write"] >= counts["staged"] > TRANSACTIONS / 4
    assert frames["send"] == frames["response"] == 0


def test_the_same_server_runs_on_udp_with_rdma_off(rig):
    rig.serve("ycsb-a", records=10_000)
    counts, frames = run(rig, FULL.but(rdma="off"))
    assert counts["batches"] > 0
    assert frames == {"write": 0, "send": 0, "response": 0}
