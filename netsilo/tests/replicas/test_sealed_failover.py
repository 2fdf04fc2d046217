"""Sealed connections outlive their primary."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from replica_set import ReplicaSet, needs_etcd

import txtriage
from rig.waiting import wait_for, wait_until_listening
from txtriage_base import management
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.installed import installed
from txtriage_base.users_file import editing_users, hash_password


def transactions(replicas, ip):
    return management.call(replicas.socket(ip), "status")["workers"][0]["transactions"]


def start_sealing(replicas, *flags):
    trial = make_trial_certificates(replicas.directory / "certificates", replicas.ips, [])
    peers = make_trial_certificates(replicas.directory / "peers", replicas.ips, [])
    files = ["--tls-certificate", trial.server.certificate, "--tls-key", trial.server.key]
    files += ["--replica-ca", peers.ca, "--replica-certificate", peers.server.certificate]
    files += ["--replica-private-key", peers.server.key]
    replicas.start_etcd()
    for ip in replicas.ips:
        replicas.start(
            ip, *files, *flags, "--failure-timeout-ms", "1000", "--slow-timeout-ms", "2000"
        )
    return trial


@needs_etcd
def test_a_client_that_knows_only_a_standby_keeps_its_keys_through_a_failover(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sealed")
    with ReplicaSet(directory) as replicas, ThreadPoolExecutor() as pool:
        trial = start_sealing(replicas)
        first = replicas.primary_of(*replicas.ips)
        others = [ip for ip in replicas.ips if ip != first]

        argv = [installed("bin/txtriage-load"), "--workload", '{"name": "ledger"}']
        argv += ["--server", others[0], "--sealing", json.dumps({"ca": str(trial.ca)})]
        argv += ["--timeout-seconds", "60", "--management", replicas.socket("load")]
        process = subprocess.Popen(argv)
        replicas.callback(process.wait)
        replicas.callback(process.kill)
        wait_until_listening(process, replicas.socket("load"))
        load = partial(management.call, replicas.socket("load"), timeout_s=120)
        load("connect", clients=4)

        running = pool.submit(load, "ledger", seconds=60, in_flight=16, wide=0.2)
        wait_for(lambda: transactions(replicas, first) >= 300)
        replicas.kill(first)
        second = replicas.primary_of(*others)
        handshakes = management.call(replicas.socket(second), "sealing")["granted"]
        wait_for(lambda: transactions(replicas, second) >= 300)
        load("stop")
        report, verdict = running.result(), load("audit")

        assert (report["unknown"], report["failed"], report["corrupted"]) == (0, 0, 0)
        assert verdict["committed"] > 100
        assert not any(verdict[key] for key in ("lost", "duplicated", "misreported", "unchecked"))
        assert management.call(replicas.socket(second), "sealing")["granted"] == handshakes


@needs_etcd
def test_a_new_primary_ends_the_connections_of_a_user_that_its_file_lacks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sealed")
    with editing_users(directory / "users") as users:
        for name in ("alice", "bob"):
            users[name] = {"password": hash_password(b"sesame", log_n=4), "procedures": ["*"]}
    with ReplicaSet(directory) as replicas:
        trial = start_sealing(replicas, "--users", directory / "users")
        first = replicas.primary_of(*replicas.ips)

        def connect(user):
            sealing = txtriage.Sealing(ca=trial.ca, user=user, password="sesame")
            client = txtriage.connect(first, sealing=sealing, connect_timeout=30, timeout=60)
            assert replicas.enter_context(client).call("balance", bytes(8))
            return client

        alice, bob = connect("alice"), connect("bob")
        replicas.kill(first)
        with editing_users(directory / "users") as users:
            del users["bob"]
        second = replicas.primary_of(*set(replicas.ips) - {first})
        status = partial(management.call, replicas.socket(second), "status")
        wait_for(lambda: status()["access"]["revoked"] == 1)

        assert alice.call("balance", bytes(8))
        with pytest.raises(txtriage.TransactionError):
            bob.call("balance", bytes(8), timeout=1)
        assert (alice.counts().reconnects, transactions(replicas, second)) == (0, 1)
        assert status()["users"] == {"alice": 1}
