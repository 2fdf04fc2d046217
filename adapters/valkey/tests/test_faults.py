"""Nodes that stall, die and trade slots."""

import asyncio
import json
import random
import signal
import threading
import time

import pytest
import valkey_tally as tally
from valkey_chaos import Campaign, cluster

import txtriage
from rig.waiting import pause
from txtriage_base import management
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.installed import installed
from txtriage_control.model.servers import ListedServer
from txtriage_testbed.growth import with_added_server


def test_what_a_silent_node_has_is_unknown_and_is_not_sent_again(pair):
    pair.start_node()
    pair.start_adapter("--valkey-timeout-ms", "500", "--metrics", f"{pair.host}:9100")
    with txtriage.connect(pair.host) as client:
        assert client.execute("INCR", "n") == 1
        pause(pair.node)
        with pytest.raises(txtriage.OutcomeUnknownError):
            client.execute("INCR", "n", timeout=600)
        pair.node.send_signal(signal.SIGCONT)
        assert client.execute("GET", "n") == b"2"


def test_commands_wait_for_a_node_that_restarts(pair):
    pair.start_node()
    pair.start_adapter("--valkey", f"{pair.host}:6379")
    with txtriage.connect(pair.host) as client:
        assert client.execute("INCR", "n") == 1
        pair.node.kill()
        pair.node.wait()
        time.sleep(0.05)  # The adapter checks a link before use only once it has been idle 10 ms.
        threading.Timer(0.2, pair.start_node).start()
        assert client.execute("INCR", "n") == 1
        assert client.counts().retries > 0
    pair.adapter.terminate()
    assert pair.adapter.wait() == 0


def test_sealed_commands_go_through_and_plain_ones_do_not(pair):
    trial = make_trial_certificates(pair.directory / "certificates", [pair.host])
    pair.start_node()
    pair.start_adapter("--tls-certificate", trial.server.certificate, "--tls-key", trial.server.key)
    with pytest.raises(ConnectionError), txtriage.connect(pair.host, connect_timeout=1) as plain:
        plain.execute("SET", "plain", 1)
    load = pair.directory / "load.sock"
    flags = ["--server", pair.host, "--management", load, "--workload", '{"name": "valkey"}']
    sealing = json.dumps({"ca": str(trial.ca)})
    pair.start([installed("bin/txtriage-load"), *flags, "--sealing", sealing], load)
    management.call(load, "connect", clients=4, timeout_s=60)
    run = management.call(load, "run", seconds=0.5, in_flight=64, timeout_s=60)
    assert run["completed"] and not run["failed"] + run["wrong"] + run["unknown"]
    assert int(pair.ask("DBSIZE")) > 0


def test_sealed_commands_keep_their_limits_and_outcomes(pair):
    trial = make_trial_certificates(pair.directory / "certificates", [pair.host])
    pair.start_node()
    files = ["--tls-certificate", trial.server.certificate, "--tls-key", trial.server.key]
    pair.start_adapter(*files, "--valkey-timeout-ms", "500")
    with pytest.raises(ConnectionError, match="seal"):
        txtriage.connect(pair.host)
    with txtriage.connect(pair.host, sealing=txtriage.Sealing(ca=trial.ca)) as client:
        value = b"v" * (txtriage.MAX_LONG_ARGUMENT_BYTES - 5)
        client.execute("SET", "k", value)
        client.execute("APPEND", "k", "1234")
        assert client.execute("GET", "k") == value + b"1234"
        pause(pair.node)
        with pytest.raises(txtriage.OutcomeUnknownError):
            client.execute("INCR", "n", timeout=600)
        pair.node.send_signal(signal.SIGCONT)
        assert client.execute("GET", "n") == b"1"


@pytest.mark.parametrize("deduplication", ["on", "off"])
def test_the_tally_sees_commands_that_run_twice(pair, deduplication):
    async def load():
        async with await txtriage.connect_async(pair.host) as client:
            client.inject(duplication=0.5, delay=0.3, max_delay=0.003)
            draw = random.Random(1)
            return [await tally.push(client, f"mark-{n}", draw) for n in range(100)]

    pair.start_node()
    pair.start_adapter("--deduplication", deduplication)
    pushes = asyncio.run(load())
    with txtriage.connect(pair.host) as client:
        read = {key: client.execute("LRANGE", key, 0, -1) for key in tally.KEYS}
    lists = {key: [mark.decode() for mark in marks] for key, marks in read.items()}
    found = list(tally.violations(pushes, lists))
    assert any("times" in one for one in found) if deduplication == "off" else not found


@pytest.mark.parametrize(
    ("outcome", "kept", "dropped", "violation"),
    [
        (tally.ANSWERED, [], [], "is lost"),
        (tally.ANSWERED, [], ["m"], None),
        (tally.ANSWERED, ["other", "m"], [], "not at place 1"),
        (tally.NOT_RUN, ["m"], [], "told that it did not"),
        (tally.NOT_RUN, [], ["m"], "told that it did not"),
        (tally.UNKNOWN, ["m"], [], None),
        (tally.UNKNOWN, ["m", "m"], [], "ran 2 times"),
    ],
)
def test_the_tally_excuses_only_what_valkey_dropped(outcome, kept, dropped, violation):
    found = list(tally.violations([tally.Push("m", "k", outcome, 1, 0)], {"k": kept}, dropped))
    assert violation in found[-1] if violation else not found


@pytest.mark.emulated
def test_a_cluster_grows_reshards_and_loses_a_primary_under_load(family):
    with cluster() as testbed:
        campaign = Campaign(testbed, seed=1)
        testbed.add_server(with_added_server(testbed.deployment, ListedServer.of("v7"), None))
        campaign.reshard(to=testbed.deployment.members[-1])
        campaign.lose_primary(with_adapter=True)
        verdict = campaign.verdict()
        added = testbed.call(testbed.deployment.members[-1].name, "status")["workers"][0]
    assert verdict["violations"] == []
    assert verdict["refusals_by_nodes"]["ASK"] and verdict["refusals_by_nodes"]["TRYAGAIN"]
    assert added["batches"] > 0
