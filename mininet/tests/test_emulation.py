"""The default deployment, running: what crosses its switch, and where its work is done."""

import os
import sys

import pytest

from txtriage_control import BYPASS, Deployment, Policy, Server
from txtriage_mininet.emulation import emulate
from txtriage_testbed.programs import Program
from txtriage_testbed.testbed import running
from txtriage_workloads import resolve

pytestmark = pytest.mark.emulated

CPUS = sorted(os.sched_getaffinity(0))[:2]
SOCKET_LOADS = ("load-h1", "load-h2")

TCP_RECEIVER = """
import hashlib, socket
peer, _ = socket.create_server(("", 5001)).accept()
print(hashlib.file_digest(peer.makefile("rb"), "sha256").hexdigest())
"""
TCP_SENDER = """
import hashlib, os, socket, sys, time
peer = socket.socket()
while peer.connect_ex((sys.argv[1], 5001)):
    time.sleep(0.01)
data = os.urandom(4 << 20)
peer.sendall(data)
print(hashlib.sha256(data).hexdigest())
"""


@pytest.fixture(scope="module")
def testbed():
    workload = resolve("ycsb", workers=len(CPUS), records=1000)
    with running(emulate, Deployment(server=Server(cpus=CPUS)), workload.json) as testbed:
        testbed.call_each("connect", {name: {"clients": 32} for name in SOCKET_LOADS})
        testbed.sync()
        yield testbed


def run_load(testbed, seconds=0.2, in_flight=64):
    request = {"seconds": seconds, "warmup_seconds": 0, "in_flight": in_flight}
    runs = testbed.call_each("run", dict.fromkeys(SOCKET_LOADS, request)).values()
    assert all(run["completed"] and not run["failed"] and not run["unknown"] for run in runs)


def server_counters(testbed, *names):
    workers = testbed.call("server", "status")["workers"]
    return [sum(worker[name] for worker in workers) for name in names]


def on_core_share(testbed, policy, in_flight=64):
    testbed.apply(policy)
    before = server_counters(testbed, "on_core_packets", "packets")
    run_load(testbed, in_flight=in_flight)
    after = server_counters(testbed, "on_core_packets", "packets")
    return (after[0] - before[0]) / (after[1] - before[1])


def test_socket_clients_on_two_hosts_are_triaged_while_ping_and_tcp_cross_the_switch(testbed):
    testbed.apply(Policy())
    h1, h2 = testbed.nodes["h1"], testbed.nodes["h2"]
    server_ip, h2_ip = (str(testbed.deployment.hosts[index].ip) for index in (0, 2))
    (batches_before,) = server_counters(testbed, "batches")
    testbed.launch(Program("receiver", h2, [sys.executable, "-c", TCP_RECEIVER], ends=True))
    testbed.launch(Program("sender", h1, [sys.executable, "-c", TCP_SENDER, h2_ip], ends=True))
    testbed.launch(
        Program("ping", h1, ["ping", "-c", "5", "-i", "0.2", "-s", "8000", server_ip], ends=True)
    )
    run_load(testbed)
    while any(testbed.exit_codes()[name] is None for name in ("sender", "ping")):
        run_load(testbed)
    assert testbed.join("sender", 30) == testbed.join("receiver", 30) != ""
    assert " 0% packet loss" in testbed.join("ping", 30)
    assert server_counters(testbed, "batches") > [batches_before]
    assert testbed.call("server", "check")["consistent"]


@pytest.mark.skipif(len(CPUS) < 2, reason="steering needs two CPUs")
def test_steering_delivers_every_kind_of_batch_to_its_workers_core(testbed):
    assert 0.2 < on_core_share(testbed, BYPASS) < 0.8
    assert on_core_share(testbed, Policy(batching="off")) >= 0.99
    before = testbed.call("controller", "status")["counters"]["drains"]
    assert on_core_share(testbed, Policy(batch_size=4)) >= 0.99
    assert on_core_share(testbed, Policy(batching="fixed"), in_flight=2) >= 0.99
    after = testbed.call("controller", "status")["counters"]["drains"]
    assert all(after[cause] > before[cause] for cause in ("full", "released", "ticked"))


@pytest.mark.parametrize("name", ["controller", "ticker", "switch"])
def test_load_is_served_again_after_a_process_is_killed_and_restarted(testbed, name):
    testbed.apply(Policy(batching="fixed"))
    testbed.kill(name)
    testbed.start(name)
    testbed.sync()
    (batches_before,) = server_counters(testbed, "batches")
    run_load(testbed, in_flight=2)
    assert server_counters(testbed, "batches") > [batches_before]
