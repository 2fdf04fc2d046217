"""What a set of real processes answers, and refuses to answer, as its members fail."""

import os
import shutil
import signal
import socket
import struct
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest
from replica_set import ReplicaSet, needs_etcd

import txtriage
from rig import wire
from rig.waiting import pause, wait_for
from txtriage_base import management
from txtriage_base.installed import installed

CONNECT, ACCEPT, REFUSAL, NOT_PRIMARY = 9, 10, 14, 3
SMALL = ("--max-connections", "16")


def posting(number):
    return struct.pack("<QIi", number, 0, 1)


def runs_and_posts(result):
    return struct.unpack("<II8x", result)


@pytest.fixture
def copies(tmp_path):
    with ReplicaSet(tmp_path) as started:
        started.start_etcd()
        yield started


@pytest.fixture
def udp():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as opened:
        yield opened


def send(udp, ip, datagram):
    udp.sendto(datagram, (ip, wire.TRIAGE_PORT))


def receive(udp, seconds=30):
    udp.settimeout(seconds)
    return udp.recv(2048)


def connecting(nonce):
    return struct.pack(">BBxxHxxIQ", 1, CONNECT, 0, 0, nonce)


@needs_etcd
def test_nothing_leaves_before_the_backups_have_it_and_a_lost_set_says_so(copies, udp):
    # No timeout ends this test's pause.
    flags = (*SMALL, "--slow-timeout-ms", "60000", "--failure-timeout-ms", "500")
    for ip in copies.ips:
        copies.start(ip, *flags, "--metrics", f"{ip}:9424")
    primary = copies.primary_of(*copies.ips)
    backups = sorted(set(copies.ips) - {primary})
    send(udp, backups[0], connecting(1))
    assert struct.unpack_from("xB4xB", receive(udp)) == (REFUSAL, NOT_PRIMARY)
    with pytest.raises(management.RefusedError, match=f"not the primary: ask {primary}"):
        management.call(copies.socket(backups[0]), "local", seconds=0.01)
    with build_opener(ProxyHandler({})).open(f"http://{primary}:9424/metrics", timeout=20) as page:
        metrics = page.read().decode().splitlines()
    assert 'netsilo_replica_role{role="primary"} 1' in metrics
    assert f'netsilo_replica_lag_frames{{member="{backups[0]}"}} 0' in metrics

    send(udp, primary, connecting(1))
    token, sequence, connection = struct.unpack_from(">IIH", receive(udp), 20)
    request = wire.request(
        posting(1), connect_token=token, connection=connection, sequence=sequence, type=0
    )
    before = copies.state(backups[0])["index"]
    pause(copies.processes[backups[1]])
    send(udp, primary, request)
    wait_for(lambda: copies.state(backups[0])["index"] > before)
    send(udp, primary, connecting(2))
    with pytest.raises(TimeoutError):
        receive(udp, 0.2)

    # Nobody was told that the call ran, and the next primary still must not run it again.
    copies.kill(primary)
    copies.processes[backups[1]].send_signal(signal.SIGCONT)
    heir = copies.primary_of(*backups)
    send(udp, heir, request)
    assert runs_and_posts(receive(udp)[16:32]) == (1, 1)
    workers = management.call(copies.socket(heir), "status")["workers"]
    assert sum(worker["transactions"] for worker in workers) == 0

    for ip in backups:
        copies.kill(ip)
    for ip in copies.ips:
        copies.start(ip, *flags)
    for ip in copies.ips:
        wait_for(lambda ip=ip: "has lost its data" in (copies.state(ip)["problem"] or ""))
        assert copies.state(ip)["role"] == "waiting"


@needs_etcd
def test_a_set_restarts_from_its_directories_and_never_from_a_stale_one(copies):
    def start(ip):
        copies.start(ip, *SMALL, "--data-dir", copies.directory / ip)

    for ip in copies.ips:
        start(ip)
    primary = copies.primary_of(*copies.ips)
    stale, backup = set(copies.ips) - {primary}
    with txtriage.connect(",".join(copies.ips), timeout=60) as client:
        copies.kill(stale)
        copies.primary_of(primary, backup)
        pause(copies.processes["etcd"])
        assert runs_and_posts(client.call("post", posting(1))) == (1, 1)
        copies.processes["etcd"].send_signal(signal.SIGCONT)
        copies.kill(primary)
        copies.kill(backup)

        start(stale)
        wait_for(lambda: copies.state(stale)["view"] > 0)
        start(backup)
        assert copies.primary_of(stale, backup) == backup
        assert runs_and_posts(client.call("post", posting(2))) == (1, 2)
    assert management.call(copies.socket(stale), "check")["consistent"]


@needs_etcd
def test_a_set_is_founded_anew_from_a_backup_as_its_message_says(copies):
    def start(ip, *flags):
        copies.start(ip, *SMALL, "--data-dir", copies.directory / ip, *flags)

    def post(number):
        with txtriage.connect(",".join(copies.ips), timeout=60) as client:
            return runs_and_posts(client.call("post", posting(number)))

    for ip in copies.ips:
        start(ip)
    others = [copies.primary_of(*copies.ips)]
    best, other = set(copies.ips) - set(others)
    others.append(other)
    assert post(1) == (1, 1)
    for ip in (best, *others):
        copies.kill(ip)

    copies.ips = [best, *others]
    start(best, "--etcd-key", "/anew")
    wait_for(lambda: 'delete the file "replica"' in (copies.state(best)["problem"] or ""))
    copies.kill(best)
    (copies.directory / best / "replica").unlink()
    for ip in others:
        shutil.rmtree(copies.directory / ip)
    for ip in copies.ips:
        start(ip, "--etcd-key", "/anew")
    copies.kill(copies.primary_of(*copies.ips))
    assert post(2) == (1, 2)


@needs_etcd
def test_a_copy_that_would_close_every_connection_is_refused_and_told_why(copies):
    *founders, late = copies.ips
    cpu = min(os.sched_getaffinity(0))
    same = {"--window": "64", "--cpus": f"{cpu}", "--idle-timeout-ms": "60000"}

    def start(ip, flags):
        copies.start(ip, *SMALL, *(word for flag in flags.items() for word in flag))

    for ip in founders:
        start(ip, same)
    copies.primary_of(*founders)
    for flag, value, cause in (
        ("--window", "32", "--window is 64 there and 32 here"),
        ("--cpus", f"{cpu},{cpu}", "workers (--cpus) is 1 there and 2 here"),
        ("--idle-timeout-ms", "30000", "--idle-timeout-ms is 60000 there and 30000 here"),
    ):
        start(late, same | {flag: value})
        wait_for(lambda cause=cause: cause in (copies.state(late)["problem"] or ""))
        assert copies.state(late)["role"] == "waiting"
        copies.primary_of(*founders)
        copies.kill(late)
    start(late, same)
    copies.primary_of(*copies.ips)


def test_hot_reads_are_refused_with_replicas():
    argv = [installed("bin/netsilo"), "--workload", '{"name": "ledger"}', "--hot-reads"]
    argv += ["--replicas", "127.0.0.1,127.0.0.2", "--etcd", "http://127.0.0.1:1"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "cannot go with --replicas" in done.stderr
