"""The same conversations with a real netsilo, over every transport."""

import os
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import wire
from rig.waiting import pause, wait_for
from txtriage_base.installed import installed

POST, LOOKUP, BALANCE = range(3)
STEERING_PROBE = 13
FRAGMENT_BYTES = 1400

every_transport = pytest.mark.parametrize(
    "rig", ["socket", "io_uring", "xdp", "dpdk"], indirect=True
)


def post(identity, account=1, amount=10):
    return struct.pack("=QIi", identity, account, amount)


@every_transport
def test_requests_of_any_length_run_once_and_results_of_any_length_return(rig):
    rig.start()
    client = rig.connect()
    for number, padding in enumerate([0, 100, 1384], start=1):
        request = client.request(POST, post(number) + bytes(padding))
        entry = struct.pack("=IIq", 1, number, 10 * number)
        assert [client.ask(request, worker) for worker in (0, 1, 0)] == [(0, entry)] * 3
    for padding in [0, 100, 101, 28_000]:
        expected = struct.pack("=Qq", 3, 30) + bytes(index % 251 for index in range(padding))
        assert client.call(BALANCE, struct.pack("=II", 1, padding)) == (0, expected)


@every_transport
def test_the_longest_arguments_arrive_in_pieces(rig):
    rig.start("--workload", '{"name": "ledger", "post_bytes": 131072}')
    answer = rig.connect().call_in_pieces(POST, post(1).ljust(131072))
    assert answer == (0, struct.pack("=IIq", 1, 1, 10))


@every_transport
def test_a_bundle_is_answered_in_bundles(rig):
    rig.start()
    calls = [(POST, post(1)), (POST, post(2, amount=-15))]
    calls += [(BALANCE, struct.pack("=II", 2, 1000))] * 20
    first, second, *balances = rig.connect().call_bundled(calls)
    assert (first, second[0]) == ((0, struct.pack("=IIq", 1, 1, 10)), 1)
    assert balances == [(0, bytes(16) + bytes(index % 251 for index in range(1000)))] * 20


@every_transport
def test_a_burst_of_the_largest_batches_is_answered_and_released(rig):
    rig.start()
    clients = [rig.connect() for _ in range(10)]
    batches = [[c.entry(BALANCE, struct.pack("=II", 1, 100)) for _ in range(32)] for c in clients]
    for token, entries in enumerate(batches):
        rig.send_batch(entries, wire.LARGE, token)

    result = bytes(16) + bytes(range(100))
    for token, (client, entries) in enumerate(zip(clients, batches, strict=True)):
        heads = [{"sequence": wire.Descriptor(entry).sequence} for entry in entries]
        owner = {"connection": client.id, "connect_token": client.token}
        results = [wire.result(result, **owner, **head) for head in heads]
        assert rig.switch.recv(9000) == wire.batched(
            wire.Kind.RESPONSES, results, wire.LARGE, flags=wire.RELEASES, queue=3, token=token
        )


def start_as_on_ixgbe(rig, mtu):
    """DPDK's pcap driver scatters a frame that its buffer cannot hold, as ixgbe does."""
    rig.wrapper = ["env", f"LD_PRELOAD={installed('lib/libstand_in_cards.so')}"]
    device = "--no-huge --no-pci --no-shconf -m 256 --vdev net_pcap0,iface=eth0"
    rig.start("--cpus", str(rig.cpu), "--mtu", str(mtu), "--dpdk", device)
    client = rig.connect()
    entries = [client.entry(BALANCE, struct.pack("=II", 1, 0)) for _ in range(32)]
    rig.send_batch(entries, wire.LARGE, token=1)


@pytest.mark.parametrize("rig", ["dpdk"], indirect=True)
def test_a_batch_past_4_kib_fits_a_buffer_of_which_only_whole_kib_count(rig):
    start_as_on_ixgbe(rig, mtu=9000)
    assert wire.BatchHeader(rig.switch.recv(9000)[4:]).count == 32


@pytest.mark.parametrize("rig", ["dpdk"], indirect=True)
def test_a_frame_that_is_scattered_over_buffers_is_counted(rig):
    start_as_on_ixgbe(rig, mtu=1500)
    wait_for(lambda: rig.manage("status")["workers"][0]["drops"]["malformed"] == 1)


@every_transport
def test_a_flood_of_junk_is_counted_and_the_server_goes_on(rig):
    server = rig.start()
    client = rig.connect()
    request = client.request(POST, post(1))
    junk = [b"", request[:-1], request + bytes(4100), b"\1\77" + request[2:]]
    for datagram in junk * 75:
        client.send(datagram)
    client.send(wire.batched(wire.Kind.BATCH, [client.entry(POST, post(2))], wire.MEDIUM))

    def drops():
        counts = rig.manage("status")["workers"][0]["drops"]
        return counts["malformed"], counts["untrusted"]

    wait_for(lambda: drops() == (300, 1))
    assert client.ask(request) == (0, struct.pack("=IIq", 1, 1, 10))
    server.terminate()
    assert server.wait(30) == 0
    assert not rig.management.exists()


@every_transport
def test_a_retry_after_a_kill_gets_the_first_answer(rig):
    flags = ("--data-dir", str(rig.directory / "data"))
    server = rig.start(*flags)
    client = rig.connect()
    requests = [client.request(POST, post(1)), client.request(POST, post(2, amount=-15))]
    first = [client.ask(request) for request in requests]
    assert [status for status, _ in first] == [0, 1]
    client.call(POST, post(3))

    server.kill()
    server.wait()
    rig.start(*flags)
    assert [client.ask(request, worker=1) for request in requests] == first
    assert client.call(BALANCE, struct.pack("=II", 1, 0)) == (0, struct.pack("=Qq", 2, 20))


@every_transport
def test_probes_that_the_switch_reflects_are_reported(rig):
    rig.start()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(rig.manage, "probe", worker=1, source_ports=[40_000, 40_001])
        for _ in range(2):
            probe, worker = rig.switch.recvfrom(64)
            assert worker == (rig.network.server, wire.TRIAGE_PORT + 1)
            with rig.network.socket(rig.network.switch, wire.BatchHeader(probe[4:]).queue) as udp:
                udp.sendto(probe, worker)
        assert answer.result()["answered"] == [40_000, 40_001]


@every_transport
def test_a_second_server_on_the_same_port_is_refused(rig):
    rig.start()
    second = rig.launch("--management", str(rig.directory / "second.sock"))
    assert second.wait(30) == 2
    assert f"cannot listen on {rig.network.server}:7424" in second.stderr.read()


@pytest.mark.parametrize("rig", ["socket", "io_uring"], indirect=True)
def test_a_server_on_every_address_answers_from_the_one_that_was_asked(rig):
    rig.isolate()
    addresses = [rig.network.server, rig.network.add_server_address()]
    server = rig.start("--listen", "0.0.0.0")
    client = rig.connect()
    fragments = 3

    # Requests that wait together are answered together, where datagrams are joined into trains.
    pause(server)
    for ip in addresses * 2:
        whole_fragments = struct.pack("=II", 1, fragments * FRAGMENT_BYTES - 16)
        client.udp.sendto(client.request(BALANCE, whole_fragments), (ip, wire.TRIAGE_PORT))
    server.send_signal(signal.SIGCONT)
    answers = [client.udp.recvfrom(2048) for _ in range(4 * fragments)]
    sources = sorted((datagram[8:12], ip) for datagram, (ip, _) in answers)
    assert [ip for _, ip in sources] == [ip for ip in addresses * 2 for _ in range(fragments)]


@pytest.mark.parametrize("rig", ["socket", "io_uring"], indirect=True)
def test_the_server_knows_on_which_cpu_a_packet_arrived(rig):
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("needs two CPUs")
    rig.start()
    client = rig.connect()
    rig.cleanup.callback(os.sched_setaffinity, 0, allowed)
    # On loopback a packet arrives on the CPU that sent it.
    for cpu, requests in [(rig.cpu, 3), (max(allowed), 5)]:
        os.sched_setaffinity(0, {cpu})
        assert client.notify(STEERING_PROBE)[6] == (cpu == rig.cpu)
        for _ in range(requests):
            client.call(LOOKUP, bytes(8))
    worker = rig.manage("status")["workers"][0]
    assert (worker["packets"], worker["on_core_packets"]) == (8, 3)
