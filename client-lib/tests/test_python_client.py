"""The Python package against a real server on loopback, with no switch."""

import asyncio
import os
import socket
import struct
import subprocess
import sys

import pytest

import txtriage
from ledger_calls import free_udp_ports, post, runs, transactions

CPU = min(os.sched_getaffinity(0))
TWO_WORKERS = ("--cpus", f"{CPU},{CPU}")


def test_requests_reach_the_worker_that_owns_their_partition(loopback):
    server = loopback.server(*TWO_WORKERS)
    with txtriage.connect(loopback.host) as client:
        assert (client.procedures, client.partitions) == (("post", "lookup", "balance"), 2)
        for number, partition in enumerate([0, 1, 1]):
            assert runs(client.call("post", post(number, partition), partition=partition)) == 1
    assert transactions(server) == [1, 2]


def test_the_longest_request_and_result_cross_whole(loopback):
    loopback.server()
    padding = 128 * 1024 - 16
    with txtriage.connect(loopback.host) as client:
        assert runs(client.call("post", post(1).ljust(txtriage.MAX_ARGUMENT_BYTES))) == 1
        result = client.call("balance", struct.pack("<II", 0, padding))
    assert result == struct.pack("<Qq", 1, 1) + bytes(index % 251 for index in range(padding))


def test_a_transaction_that_does_not_commit_raises_its_reason(loopback):
    loopback.server()
    with txtriage.connect(loopback.host) as client:
        with pytest.raises(txtriage.RolledBackError, match="changed nothing"):
            client.call("post", post(1, amount=-5))
        with pytest.raises(txtriage.BadCallError):
            client.call(200)


def test_a_bad_request_is_refused_before_it_is_sent(loopback):
    server = loopback.server()
    with txtriage.connect(loopback.host) as client:
        with pytest.raises(ValueError, match=r"1401 bytes .* limit is 1400"):
            client.call("post", bytes(1401))
        with pytest.raises(ValueError, match="partition 2, and the server has 2"):
            client.call("post", post(1), partition=2)
        with pytest.raises(ValueError, match="use post, lookup, balance"):
            client.call("pots")
        with pytest.raises(ValueError, match="priority must be from 0 to 255"):
            client.call("post", post(1), priority=256)
    with pytest.raises(ValueError, match="closed"):
        client.call("post", post(1))
    assert transactions(server) == [0]


def test_a_value_of_the_wrong_type_is_named(loopback):
    server = loopback.server()
    with pytest.raises(TypeError, match="port must be a whole number, not str"):
        txtriage.connect(loopback.host, "7424")
    with pytest.raises(TypeError, match="timeout must be a number of seconds, not NoneType"):
        txtriage.connect(loopback.host, timeout=None)
    with txtriage.connect(loopback.host) as client:
        with pytest.raises(TypeError, match=r"arguments must be bytes, .* not str"):
            client.call("post", "text")
        with pytest.raises(TypeError, match="partition must be a whole number, not float"):
            client.call("post", post(1), partition=1.0)
        with pytest.raises(TypeError, match="timeout must be a number of seconds, not str"):
            client.call("post", post(1), timeout="1")
        with pytest.raises(TypeError, match="timeout must be a number of seconds, not str"):
            client.call_many([("post", post(1))], timeout="1")
    assert transactions(server) == [0]


def test_a_port_written_into_the_host_is_explained(loopback):
    with pytest.raises(ValueError, match="a port is given apart"):
        txtriage.connect(f"{loopback.host}:7424")


def test_connecting_says_why_it_failed(loopback):
    with pytest.raises(ConnectionError, match=f"no answer from {loopback.host} port 7424"):
        txtriage.connect(loopback.host, connect_timeout=0.1)
    with pytest.raises(TypeError, match="no option 'timeuot'"):
        txtriage.connect(loopback.host, timeuot=1)
    loopback.server("--max-connections", "1")
    with pytest.raises(txtriage.ServerFullError, match="is full"):
        txtriage.connect(loopback.host, connections=2, connect_timeout=1)


def test_running_out_of_descriptors_while_connecting_is_an_error_and_no_crash(loopback):
    program = (
        "import resource, sys, txtriage;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16));"
        "txtriage.connect(sys.argv[1], connections=32)"
    )
    argv = [sys.executable, "-c", program, loopback.host]
    ended = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert "ConnectionError: cannot create a UDP socket: Too many open files" in ended.stderr


def test_the_affinity_callback_sees_each_request_without_an_affinity(loopback):
    loopback.server()
    seen = []
    with txtriage.connect(loopback.host, affinity=lambda *call: seen.append(call) or 7) as client:
        client.call("post", post(1))
        client.call("post", post(2), affinity=3)
    assert seen == [(0, post(1))]


def test_after_a_restart_one_outcome_is_unknown_and_the_client_goes_on(loopback):
    server = loopback.server()
    with txtriage.connect(loopback.host) as client:
        server.kill()
        server.start()
        with pytest.raises(txtriage.OutcomeUnknownError):
            client.call("post", post(1))
        assert runs(client.call("post", post(2))) == 1
        assert client.counts().reconnects == 1


def test_concurrent_tasks_each_run_once_under_loss_duplication_and_delay(loopback):
    server = loopback.server(*TWO_WORKERS)

    async def main():
        async with await txtriage.connect_async(loopback.host, connections=4) as client:
            client.inject(loss=0.1, duplication=0.3, delay=0.3, max_delay=0.02, seed=1)
            calls = (client.call("post", post(n, n % 2), partition=n % 2) for n in range(500))
            return await asyncio.gather(*calls), client.counts()

    entries, counts = asyncio.run(main())
    assert [runs(entry) for entry in entries] == [1] * 500
    assert min(counts.retries, counts.lost, counts.duplicated, counts.delayed) > 0
    assert transactions(server) == [250, 250]


def test_closing_an_async_client_ends_its_calls_and_cancelling_one_spares_the_rest(loopback):
    loopback.server()

    async def main():
        client = await txtriage.connect_async(loopback.host)
        cancelled = asyncio.create_task(client.call("post", post(1)))
        await asyncio.sleep(0)
        cancelled.cancel()
        assert runs(await client.call("post", post(2))) == 1
        client.inject(loss=1)
        stranded = asyncio.create_task(client.call("post", post(3)))
        await asyncio.sleep(0)
        client.close()
        with pytest.raises(txtriage.OutcomeUnknownError):
            await stranded

    asyncio.run(main())


def test_given_source_ports_carry_each_workers_requests(loopback):
    server = loopback.server(*TWO_WORKERS)
    ports = free_udp_ports(2)
    with pytest.raises(ValueError, match="one for each worker: 2"):
        txtriage.connect(loopback.host, source_ports=ports[:1])

    with txtriage.connect(loopback.host, source_ports=ports) as client:
        assert runs(client.call("post", post(1, 1), partition=1)) == 1
    with txtriage.connect(loopback.host, source_ports=ports, timeout=0.3) as client:
        server.kill()
        for worker in (0, 1):
            with socket.socket(type=socket.SOCK_DGRAM) as in_its_place:
                in_its_place.bind((loopback.host, 7424 + worker))
                with pytest.raises(txtriage.OutcomeUnknownError):
                    client.call("post", post(2), partition=worker)
                assert in_its_place.recvfrom(2048, socket.MSG_DONTWAIT)[1][1] == ports[worker]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_probing_says_what_to_do_when_no_port_reaches_the_workers_core(loopback):
    # Loopback has no RSS: a datagram is received on the CPU that sent it.
    allowed = os.sched_getaffinity(0)
    loopback.server("--cpus", str(CPU))
    try:
        os.sched_setaffinity(0, {CPU})
        with txtriage.connect(loopback.host, source_ports="probe") as client:
            assert runs(client.call("post", post(1))) == 1
        os.sched_setaffinity(0, {max(allowed)})
        with pytest.raises(ConnectionError, match="rx-flow-hash udp4 sdfn"):
            txtriage.connect(loopback.host, source_ports="probe")
    finally:
        os.sched_setaffinity(0, allowed)
