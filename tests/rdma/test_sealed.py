"""Sealed calls are staged, sent and answered over RoCE, and its frames show nothing of them."""

import pytest
from ledger_client import ENTRY, POST
from posting import (
    EVERY_FAULT,
    FOUR_SLOTS,
    POSTS,
    assert_exactly_once,
    assert_histories,
    post,
    serve_ledger,
)
from roce_rig import FULL

from txtriage_base.certificates import make_trial_certificates


@pytest.fixture(scope="module")
def trial(running_rig, tmp_path_factory):
    address = str(running_rig.testbed.deployment.server_host.ip)
    return make_trial_certificates(tmp_path_factory.mktemp("certificates"), [address], [])


def serve_sealed(rig, trial, *flags, policy=FULL):
    files = ("--tls-certificate", str(trial.server.certificate), "--tls-key", str(trial.server.key))
    serve_ledger(rig, *files, "--sealing", "optional", *flags, policy=policy)


def posts_in_the_clear(rig, **changes):
    """Return how many posts' arguments, and how many of their results, the RoCE frames show."""
    rig.testbed.call("cable", "record", most=2000)
    report = post(rig, posts=100, padding=(0, 200), **changes)
    frames = bytes.fromhex("".join(rig.testbed.call("cable", "record", most=0)["frames"]))
    assert_histories(rig, report)
    return (
        sum(POST.pack(0, one["account"], one["amount"])[8:] in frames for one in report["posts"]),
        sum(ENTRY.pack(1, one["position"], one["balance"]) in frames for one in report["posts"]),
    )


def test_frames_show_a_plain_clients_calls_and_none_of_a_sealing_ones(rig, trial):
    serve_sealed(rig, trial)
    assert min(posts_in_the_clear(rig)) > 50
    before = rig.counts()
    assert posts_in_the_clear(rig, ca=str(trial.ca)) == (0, 0)
    assert (rig.counts() - before)["staged"] > 50


@pytest.mark.parametrize("result_bytes", [101, 20_001])
def test_sealed_requests_are_staged_and_long_results_return(rig, trial, result_bytes):
    serve_sealed(rig, trial)
    counts = assert_exactly_once(rig, ca=str(trial.ca), result_bytes=result_bytes)
    assert counts["staged"] > POSTS / 2
    assert counts["bad_staged"] == counts["forged"] == 0
    assert rig.frames()["response"]["seen"] > 0


def test_sealed_calls_that_are_lost_repeated_and_delayed_run_once(rig, trial):
    serve_sealed(rig, trial, *FOUR_SLOTS, policy=FULL.but(batching="fixed", batch_size=8))
    rig.faults(**EVERY_FAULT)
    counts = assert_exactly_once(rig, ca=str(trial.ca))
    assert counts["staged"] > 0
    assert counts["bad_staged"] > 0
    assert counts["forged"] == 0
