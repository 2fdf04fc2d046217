"""Whatever happens to WRITEs and SENDs, each transaction runs once, on its own arguments."""

import signal

import pytest
from posting import EVERY_FAULT, FOUR_SLOTS, POSTS, assert_exactly_once, post, serve_ledger
from roce_rig import FULL, PATIENCE_SECONDS, WORKERS
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from rig.waiting import wait_for
from txtriage_base.errors import InputError
from txtriage_base.protocol import FRAGMENT_BYTES, ROCE_PORT
from txtriage_mininet.emulation import server_address
from txtriage_testbed import programs


def test_requests_of_any_length_are_staged(rig):
    serve_ledger(rig)
    counts = assert_exactly_once(rig)
    assert counts["staged"] == counts["way_staged"] > POSTS / 2
    assert counts["bad_staged"] == 0


@pytest.mark.parametrize("result_bytes", [101, 102, 103, 20_001])
def test_long_results_return_in_padded_sends(rig, result_bytes):
    serve_ledger(rig)
    assert_exactly_once(rig, posts=100, result_bytes=result_bytes)
    assert rig.frames()["response"]["seen"] > result_bytes // FRAGMENT_BYTES


@pytest.mark.parametrize("fault", ["loss", "delay"])
def test_entry_whose_write_has_not_arrived_is_refused_and_retried(rig, fault):
    serve_ledger(rig)
    rig.faults(on=["write"], **{fault: 0.2})
    counts = assert_exactly_once(rig)
    assert counts["bad_staged"] > 0
    assert counts["staged"] > POSTS / 2


def test_repeated_sends_run_nothing_again(rig):
    serve_ledger(rig)
    rig.faults(on=["send"], repeat=0.5)
    counts = assert_exactly_once(rig)
    assert counts["duplicates"] + counts["stale"] >= rig.frames()["send"]["repeated"] / 2 > 0


@pytest.mark.parametrize("batching", ["adaptive", "fixed"])
@pytest.mark.parametrize("flags", [(), FOUR_SLOTS], ids=["large ring", "four slots"])
def test_everything_lost_repeated_and_delayed_runs_once(rig, flags, batching):
    serve_ledger(rig, *flags, policy=FULL.but(batching=batching, batch_size=8))
    rig.faults(**EVERY_FAULT)
    counts = assert_exactly_once(rig)
    assert all(times > 0 for kind in rig.frames().values() for times in kind.values())
    assert counts["staged"] > 0
    assert counts["bad_staged"] > 0


def test_ring_of_four_slots_laps_its_descriptors(rig):
    serve_ledger(rig, *FOUR_SLOTS, policy=FULL.but(batching="fixed", batch_size=8))
    counts = assert_exactly_once(rig)
    # No frame was lost, so only a later WRITE can have spoiled a slot.
    assert counts["bad_staged"] > POSTS / 10
    assert counts["staged"] > 0


def test_staging_alone_survives_faults_on_four_slots(rig):
    serve_ledger(rig, *FOUR_SLOTS, policy=FULL.but(rdma="stage"))
    rig.faults(**EVERY_FAULT)
    counts = assert_exactly_once(rig)
    assert counts["staged"] > 0
    assert counts["bad_staged"] > 0


def test_ledger_notices_repeats_when_deduplication_is_off(rig):
    serve_ledger(rig, "--deduplication", "off")
    # A retry comes after its request has run. A repeated frame mostly comes while it still runs.
    rig.faults(on=["response"], loss=0.2)
    post(rig)
    assert any("ran 2 times" in violation for violation in rig.violations())


def test_queue_pair_in_error_is_reset_and_announced_again(rig):
    serve_ledger(rig)
    broken, healthy = rig.queue_pairs()
    switch, server = rig.testbed.deployment.switch, rig.testbed.deployment.server_host
    longer_than_any_buffer = (
        Ether(src=switch.mac, dst=server.mac)
        / IP(src=str(switch.ip), dst=str(server.ip))
        / UDP(sport=49152, dport=ROCE_PORT, chksum=0)
        / BTH(opcode="UC_SEND_ONLY", dqpn=broken["queue_pair"])
        / bytes(2 * broken["path_mtu"])
    )
    rig.testbed.call("cable", "inject", frame=bytes(longer_than_any_buffer).hex())

    wait_for(lambda: rig.queue_pairs()[0] not in (broken, None), "a new queue pair")
    assert rig.queue_pairs()[1] == healthy
    counts = assert_exactly_once(rig)
    assert counts["staged"] >= POSTS


def test_killed_server_announces_its_new_ring_once_the_switch_answers(rig):
    serve_ledger(rig)
    old, server = rig.queue_pairs(), rig.testbed.server_node
    rig.testbed.kill("server")
    rig.testbed.signal("switch", signal.SIGSTOP)
    try:
        server.run("ip", "neighbour", "flush", "dev", server.interface)
        rig.testbed.start("server")
        assert rig.queue_pairs() == [None] * WORKERS
    finally:
        rig.testbed.signal("switch", signal.SIGCONT)
    rig.await_queue_pairs()
    assert all(before != after for before, after in zip(old, rig.queue_pairs(), strict=True))
    assert assert_exactly_once(rig)["staged"] >= POSTS


def test_queue_pairs_follow_an_address_that_returns_at_another_gid_index(rig):
    serve_ledger(rig)
    server = rig.testbed.server_node
    own, other = server_address(rig.testbed.deployment), "10.0.0.77/32"

    def change(verb, address):
        server.run("ip", "address", verb, address, "dev", server.interface)

    change("delete", own)
    try:
        wait_for(lambda: rig.queue_pairs() == [None] * WORKERS, "the queue pairs to be withdrawn")
        change("add", other)  # It takes the index that has become free.
    finally:
        change("add", own)
    rig.await_queue_pairs()
    connected = rig.queue_pairs()
    change("delete", other)
    assert assert_exactly_once(rig)["staged"] >= POSTS
    assert rig.queue_pairs() == connected


def test_a_card_without_unreliable_connections_is_refused_by_name(rig):
    node = rig.testbed.server_node
    netsilo = programs.server(node, rig.testbed.deployment, '{"name": "ledger"}').argv
    argv = ["env", f"LD_PRELOAD={node.locate('lib/libstand_in_cards.so')}", *netsilo]
    argv += ["--management", programs.socket_on(node, "refused")]
    rig.testbed.launch(programs.Program("refused", node, argv, ends=True))
    with pytest.raises(InputError, match=r"RDMA device \w+ has no unreliable-connected"):
        rig.testbed.join("refused", PATIENCE_SECONDS)


def test_what_exceeds_the_path_mtu_stays_on_udp(rig):
    serve_ledger(rig, "--mtu", "1500")
    assert rig.queue_pairs()[0]["path_mtu"] == 1024
    counts = assert_exactly_once(rig, padding=(900, 1100), result_bytes=5000)
    assert counts["staged"] > POSTS / 4
    assert counts["way_direct"] > POSTS / 4
