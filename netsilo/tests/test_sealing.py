"""Sealed servers and load generators as processes, with real TLS."""

import json
import random
import socket
import ssl
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
)

from rig.waiting import wait_for, wait_until_listening
from txtriage_base import management
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.errors import TxtriageError
from txtriage_base.installed import installed
from txtriage_base.users_file import editing_users, hash_password

LEDGER = json.dumps({"name": "ledger", "accounts": 8})
PORT = 7424


def loopback_address():
    return "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))


class Lab:
    def __init__(self, directory):
        self.directory = directory
        self.host = loopback_address()
        self.trial = make_trial_certificates(directory / "ours", [self.host])
        self.processes = []

    def start(self, name, *flags):
        """Return a function that calls its management operations."""
        path = self.directory / f"{len(self.processes)}.sock"
        argv = [installed(f"bin/{name}"), "--management", path, "--workload", LEDGER, *flags]
        self.processes.append(subprocess.Popen(argv))
        wait_until_listening(self.processes[-1], path)
        return partial(management.call, path, timeout_s=60)

    def server(self, *flags):
        ours = self.trial.server
        files = ["--tls-certificate", ours.certificate, "--tls-key", ours.key]
        return self.start("netsilo", "--listen", self.host, *files, *flags)

    def load(self, **sealing):
        text = json.dumps({"ca": self.trial.ca} | sealing, default=str)
        return self.start("txtriage-load", "--server", self.host, "--sealing", text)

    def dial(self, source):
        return socket.create_connection((self.host, PORT), 20, (source, 0))


@pytest.fixture
def lab(tmp_path_factory):
    made = Lab(tmp_path_factory.mktemp("sealed"))
    yield made
    for process in made.processes:
        process.kill()
        process.wait()


def worker(server):
    return server("status")["workers"][0]


def refusal(load):
    with pytest.raises(TxtriageError) as raised:
        load("connect", clients=1, seconds=1)
    return str(raised.value)


def test_sealed_calls_run_once_through_faults_and_a_kill(lab):
    flags = ["--data-dir", lab.directory / "data"]
    server, load = lab.server(*flags), lab.load()
    load("connect", clients=100)
    assert server("sealing")["granted"] == 1
    load("faults", loss=0.02, duplication=0.2, delay=0.2, max_delay_us=5000)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load, "ledger", seconds=60, in_flight=64, clients=4, wide=0.2)
        wait_for(lambda: worker(server)["transactions"] >= 500)
        lab.processes[0].kill()
        lab.processes[0].wait()
        server = lab.server(*flags)
        wait_for(lambda: worker(server)["transactions"] >= 500)
        load("stop")
        report = running.result()
    assert (report["unknown"], report["failed"], report["corrupted"]) == (0, 0, 0)
    verdict = load("audit")
    assert verdict["committed"] > 100
    assert [verdict[key] for key in ("lost", "duplicated", "misreported", "unchecked")] == [0] * 4
    assert server("sealing")["granted"] == worker(server)["drops"]["forged"] == 0


def test_each_end_refuses_a_certificate_that_is_not_its_authoritys(lab):
    server = lab.server("--tls-client-ca", lab.trial.ca)
    theirs = make_trial_certificates(lab.directory / "theirs", [lab.host])
    ours = vars(lab.trial.client())
    loads = {
        "not trusted: self-signed": lab.load(ca=theirs.ca, **ours),
        "hostname mismatch, as it does not name server": lab.load(server_name="server", **ours),
        "not trusted: IP address mismatch": lab.load(server_name="127.0.0.1", **ours),
        "it requires a client's certificate": lab.load(),
        "refused: tlsv1 alert unknown ca": lab.load(**vars(theirs.client())),
        "requires sealing": lab.start("txtriage-load", "--server", lab.host),
    }
    with ThreadPoolExecutor(len(loads)) as pool:
        for expected, message in zip(loads, pool.map(refusal, loads.values()), strict=True):
            assert expected in message
    wait_for(lambda: server("sealing")["denied"] >= 2)
    assert server("sealing")["granted"] == server("status")["connections"] == 0
    assert worker(server)["drops"]["unsealed"] > 0

    assert lab.load(**ours)("connect", clients=1)["clients"] == 1


def test_a_sealing_client_does_not_fall_back_to_a_plain_server(lab):
    server = lab.start("netsilo", "--listen", lab.host)
    assert "with --tls-certificate" in refusal(lab.load())
    assert server("status")["connections"] == 0


def test_a_server_takes_a_new_certificate_and_keeps_its_connections(lab):
    path = lab.directory / "tls.sock"
    server, load = lab.server("--tls-socket", path), lab.load(socket=path)
    load("connect", clients=1)
    make_trial_certificates(lab.trial.directory, ["db.example"], [])
    server("reload")
    lab.trial.server.key.write_text("no key")
    with pytest.raises(TxtriageError, match=r"cannot use .*server\.key"):
        server("reload")
    lab.trial.server.key.unlink()
    make_trial_certificates(lab.trial.directory, ["db.example"], [], days=-0.5)
    with pytest.raises(TxtriageError, match="has expired"):
        server("reload")
    assert lab.load(server_name="db.example")("connect", clients=1)["clients"] == 1
    assert load("run", seconds=0.05, in_flight=1)["unknown"] == 0


def test_the_load_generator_reads_a_password_as_it_was_saved(lab):
    users, file = lab.directory / "users", lab.directory / "password"
    with editing_users(users) as known:
        known["bob"] = {"password": hash_password("grün".encode(), log_n=4), "procedures": ["*"]}
    lab.server("--users", users)
    file.write_bytes("grün\r\nmore".encode("utf-8-sig"))
    assert lab.load(user="bob", password_file=file)("connect", clients=1)["clients"] == 1
    for content, why in [("grün".encode("utf-16"), "is not UTF-8"), (b"\n", "has no password")]:
        file.write_bytes(content)
        sealing = json.dumps({"user": "bob", "password_file": str(file)})
        argv = [installed("bin/txtriage-load"), "--workload", LEDGER, "--server", lab.host]
        argv += ["--management", lab.directory / "refused", "--sealing", sealing]
        assert why in subprocess.run(argv, capture_output=True, text=True, timeout=60).stderr


def test_silent_handshakes_starve_nobody(lab):
    server = lab.server()
    with ExitStack() as stack:
        greedy = loopback_address()
        for _ in range(20):
            stack.enter_context(lab.dial(greedy))
        wait_for(lambda: server("sealing")["turned_away"] == 4)
        for _ in range(250):
            stack.enter_context(lab.dial(loopback_address()))
        assert lab.load()("connect", clients=1, seconds=4)["clients"] == 1
        assert server("sealing")["failed"] >= 10


def test_the_handshake_takes_only_tls_1_3_and_its_own_hello(lab):
    server = lab.server()
    context = ssl.create_default_context(cafile=lab.trial.ca)

    def answer_to(*parts):
        with context.wrap_socket(lab.dial(lab.host), server_hostname=lab.host) as stream:
            for part in parts:
                stream.sendall(part)
            return stream.recv(100)

    hello = struct.pack("!BBHHH", 1, 28, 3, 1, 1) + b"up"
    assert answer_to(hello[:3], hello[3:]) == struct.pack("!BBHB", 1, 29, 3, 0)
    assert answer_to(b"GET / HTTP/1.1\r\n\r\n") == b""
    assert answer_to(struct.pack("!BBHHH", 1, 28, 1025, 0, 0)) == b""
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        answer_to(hello)
    wait_for(lambda: server("sealing")["failed"] == 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sealing required", "needs --tls-certificate and --tls-key"),
        ("--tls-certificate nowhere.pem --tls-key server.key", "nowhere.pem as a certificate: No"),
        ("--tls-certificate server.pem --tls-key client.key", "client.key as the key of server"),
        ("--tls-certificate server.pem --tls-key server.key --deduplication off", "nonce"),
        ("--tls-certificate= --tls-key=", "--tls-certificate is empty"),
        ("--tls-certificate server.pem --tls-key server.key --users=", "--users is empty"),
        ("--tls-certificate server.pem --tls-key server.key --tls-client-ca=", "ca is empty"),
        ("--tls-certificate server.key --tls-key server.pem", "holds none in PEM form"),
        ("--tls-certificate server.pem --tls-key server.pem", "holds none in PEM form"),
        ("--tls-certificate server.pem --tls-key server.key --tls-client-ca ca.key", "holds none"),
        ("--tls-certificate server.pem --tls-key ca.key", "not the key of the first certificate"),
        (
            "--tls-certificate server.pem --tls-key other.key",
            "not the key of the first certificate",
        ),
        ("--tls-certificate server.pem --tls-key encrypted.key", "it is encrypted"),
        ("--tls-certificate old.pem --tls-key old.key", "old.pem has expired"),
    ],
)
def test_bad_flags_get_one_line(lab, flags, message):
    make_trial_certificates(lab.trial.directory, [], ["old"], days=-0.5)
    for name, lock in [("other", NoEncryption()), ("encrypted", BestAvailableEncryption(b"word"))]:
        key = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, lock)
        (lab.trial.directory / f"{name}.key").write_bytes(key)
    argv = [installed("bin/netsilo"), "--workload", LEDGER, "--listen", lab.host, *flags.split()]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=lab.trial.directory, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
