"""Users, their rights and their certificates, against servers that run."""

import asyncio
import ctypes
import json
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import pytest

import txtriage
from rig.waiting import wait_for, wait_until_listening
from txtriage_base import management
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.errors import TxtriageError
from txtriage_base.installed import installed
from txtriage_base.users_file import editing_users, hash_password

PASSWORD = "correct horse, bättery staple"
RELEASED_CONNECT = bytes.fromhex("0109") + bytes(18)
ACCEPT = 10


def by_password(password=PASSWORD, **rights):
    return {"password": hash_password(password.encode(), log_n=4), "procedures": ["*"], **rights}


class Door:
    """A server that lets in alice by her certificate, and bob, who may only read, by password."""

    def __init__(self, directory):
        self.host = "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))
        self.directory, self.process = directory, None
        self.socket, self.users, self.log = (directory / name for name in ("s", "users", "log"))
        self.trial = make_trial_certificates(directory / "tls", [self.host], ["alice", "eve"])
        self.alice = self.showing(self.trial.client("alice"))
        self.bob = txtriage.Sealing(ca=self.trial.ca, user="bob", password=PASSWORD)
        with editing_users(self.users) as users:
            users["alice"] = {"certificate": "alice", "procedures": ["*"]}
            users["bob"] = by_password(procedures=["get"], max_connections=2)
        self.flags = [
            *("--tls-certificate", self.trial.server.certificate),
            *("--tls-key", self.trial.server.key),
            *("--tls-client-ca", self.trial.ca),
            *("--users", self.users),
        ]

    def showing(self, identity):
        return txtriage.Sealing(ca=self.trial.ca, **vars(identity))

    def command(self, *flags, workload=None):
        what = ["--workload", json.dumps(workload or {"name": "kv"}), "--listen", self.host]
        return [installed("bin/netsilo"), *what, "--management", self.socket, *flags]

    def start(self, *flags, workload=None, plain=False, under=()):
        self.stop()
        command = self.command(*([] if plain else self.flags), *flags, workload=workload)
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*under, *command], stdout=log, stderr=log)
        wait_until_listening(self.process, self.socket)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def connect(self, sealing, **options):
        return txtriage.connect(self.host, sealing=sealing, **{"connect_timeout": 30} | options)

    def ask(self, op, **fields):
        return management.call(self.socket, op, timeout_s=60, **fields)

    def count(self, name):
        status = self.ask("status")
        return (status["access"] | status["workers"][0])[name]


@pytest.fixture
def door(tmp_path_factory):
    made = Door(tmp_path_factory.mktemp("door"))
    yield made
    made.stop()


@pytest.fixture
def namespaces():
    if subprocess.run(["unshare", "-rn", "true"]).returncode != 0:
        pytest.skip("it needs a network namespace")


def test_a_wrong_credential_is_refused_and_counted_and_runs_nothing(door):
    door.start()
    wrong = [
        replace(door.bob, password="correct horse"),
        replace(door.bob, user="mallory"),
        replace(door.bob, user="alice"),
        door.showing(door.trial.client("eve")),
        door.showing(door.trial.server),
        txtriage.Sealing(ca=door.trial.ca),
    ]
    texts = set()
    for count, sealing in enumerate(wrong, 1):
        with pytest.raises(txtriage.AccessError) as refusal:
            door.connect(sealing)
        texts.add(str(refusal.value))
        assert door.count("denied") == count
    assert len(texts) <= 3, "a wrong name reads as a wrong password does"

    other = make_trial_certificates(door.directory / "other", [], ["alice"])
    for sealing, why in [
        (door.showing(other.client("alice")), "certificate|ca"),
        (replace(door.alice, ca=other.ca), "certificate"),
        (replace(door.alice, server_name="db.example"), "mismatch|name"),
        (None, "seal"),
    ]:
        with pytest.raises(txtriage.AccessError, match=why):
            door.connect(sealing)
    assert (door.ask("status")["connections"], door.count("transactions")) == (0, 0)


def test_a_forbidden_procedure_is_refused_by_name_and_counted_and_does_not_run(door):
    door.start()
    with door.connect(door.bob) as bob:
        for value in ("short", "in pieces" * 1000):
            with pytest.raises(txtriage.ForbiddenError, match="Procedure `put` is forbidden"):
                bob.procedures.put(key="a", value=value)
        assert (door.count("forbidden"), door.count("transactions")) == (2, 0)
        assert bob.procedures.get(key="a").value is None

        with editing_users(door.users) as users:
            users["bob"]["procedures"] = ["put"]
        door.ask("reload")
        bob.procedures.put(key="a", value="b")
        with pytest.raises(txtriage.ForbiddenError):
            bob.procedures.get(key="a")
        assert bob.counts().reconnects == 0


def test_a_user_has_no_more_connections_than_it_may(door):
    door.start()
    with door.connect(door.bob, connections=2), door.connect(door.alice):
        with pytest.raises(txtriage.ServerFullError):
            door.connect(door.bob, connect_timeout=1.5)
        assert door.ask("status")["users"] == {"alice": 1, "bob": 2}
        assert door.count("over_limit") > 0


def test_a_procedure_knows_who_called_it(door):
    door.start(workload={"name": "faulty", "library": str(installed("lib/libfaulty_workload.so"))})
    with editing_users(door.users) as users:
        users["bob"]["procedures"] = ["caller"]
    door.ask("reload")

    async def ask(sealing):
        async with await txtriage.connect_async(door.host, sealing=sealing) as client:
            return await client.call("caller", b"\0")

    assert [asyncio.run(ask(one)) for one in (door.alice, door.bob)] == [b"alice", b"bob"]


def test_users_come_and_go_while_it_runs_and_a_bad_file_changes_nothing(door):
    door.start()
    carol = replace(door.bob, user="carol")
    with door.connect(door.alice, timeout=1) as alice:
        good = door.users.read_text()
        door.users.write_text(good.replace('"max_connections"', '"max_conections"'))
        wait_for(lambda: "Keeping the old users" in door.log.read_text())
        with pytest.raises(TxtriageError, match='user "bob": "max_conections" is unknown'):
            door.ask("reload")
        alice.procedures.put(key="a", value="before")

        door.users.write_text(good)
        with editing_users(door.users) as users:
            users["carol"] = by_password()
            del users["alice"]
        wait_for(lambda: door.count("revoked") == 1)
        with pytest.raises((txtriage.TransactionError, ConnectionError)):
            alice.procedures.put(key="a", value="after")
    with pytest.raises(txtriage.AccessError):
        door.connect(door.alice)
    assert door.count("transactions") == 1
    with door.connect(carol) as client:
        assert client.procedures.get(key="a").value == b"before"


def test_a_revoked_client_is_told_why_at_once_and_recovers_when_it_is_let_in_again(door):
    door.start()
    good = door.users.read_text()
    with door.connect(door.alice, timeout=60) as alice:
        alice.procedures.put(key="a", value="before")
        with editing_users(door.users) as users:
            del users["alice"]
        wait_for(lambda: door.count("revoked") == 1)
        with pytest.raises(txtriage.TransactionError):
            alice.procedures.put(key="a", value="in flight")
        began = time.monotonic()
        with pytest.raises(txtriage.NotSentError, match="knows no user with this certificate"):
            alice.procedures.put(key="a", value="after")
        assert time.monotonic() - began < 30

        door.users.write_text(good)
        door.ask("reload")
        time.sleep(1)  # The client's rest after a refusal.
        assert alice.procedures.get(key="a").value == b"before"


@pytest.mark.parametrize(
    ("plain", "why"), [(True, "requires sealing"), (False, "with --tls-certificate")]
)
def test_a_client_is_told_that_its_server_has_begun_or_ceased_to_seal(door, plain, why):
    door.start(plain=plain)
    with door.connect(None if plain else door.alice) as client:
        door.start(plain=not plain)

        def told():
            with pytest.raises(txtriage.TransactionError) as failed:
                client.call("get", b"\1a", timeout=0.5)
            return failed.type is txtriage.NotSentError and why in str(failed.value)

        wait_for(told)


def test_certificate_users_without_an_authority_are_warned_of(door):
    door.start()
    assert "Warning" not in door.log.read_text()
    door.start(*door.flags[:4], *door.flags[6:], plain=True)
    assert "cannot connect without --tls-client-ca" in door.log.read_text()


def test_a_key_that_is_given_in_place_of_its_path_is_not_quoted(door):
    sealing = replace(door.alice, key=door.alice.key.read_text())
    with pytest.raises(ValueError, match="give its file's path") as refused:
        door.connect(sealing)
    assert sealing.key.splitlines()[1] not in f"{refused.value} {sealing}"


def test_calls_for_a_shard_whose_certificate_lacks_its_address_say_so(door, tmp_path_factory):
    second = Door(tmp_path_factory.mktemp("door"))
    second.flags = door.flags
    with ExitStack() as stack:
        stack.callback(second.stop)
        for shard in (door, second):
            servers = ("--servers", f"{door.host},{second.host}")
            shard.start(*servers, workload={"name": "kv", "partitions": 2})
        alice = stack.enter_context(door.connect(door.alice, timeout=60))
        keys = {alice.partition_of(key.encode()): key for key in "abcdefgh"}
        began = time.monotonic()
        with pytest.raises(txtriage.NotSentError, match=f"{second.host} .*IP address mismatch"):
            alice.procedures.get(key=keys[1])
        assert time.monotonic() - began < 30
        assert alice.procedures.get(key=keys[0]).value is None


def test_a_restart_keeps_a_users_connection_unless_its_password_has_changed(door):
    durable = ("--data-dir", door.directory / "data")
    door.start(*durable)
    with door.connect(door.alice) as alice, door.connect(door.bob, timeout=1) as bob:
        for client in (alice, bob):
            client.procedures.get(key="a")
        door.stop()
        with editing_users(door.users) as users:
            users["bob"] = by_password("another")
        door.start(*durable)
        wait_for(lambda: door.count("revoked") == 1)
        alice.procedures.put(key="a", value="b")
        with pytest.raises((txtriage.TransactionError, ConnectionError)):
            bob.procedures.get(key="a")
        assert (alice.counts().reconnects, door.count("transactions")) == (0, 1)
        assert door.ask("status")["users"] == {"alice": 1, "bob": 0}


def test_the_servers_certificate_is_replaced_while_it_runs(door):
    door.start()
    renamed = replace(door.alice, server_name="db.example")
    with door.connect(door.alice) as alice:
        door.trial.server.key.write_text("no key")
        wait_for(lambda: "Keeping the old certificates" in door.log.read_text())
        door.connect(door.alice).close()
        door.trial.server.key.unlink()
        make_trial_certificates(door.trial.directory, ["db.example"], [])
        wait_for(lambda: "Loaded the certificates" in door.log.read_text())
        door.connect(renamed).close()
        alice.procedures.put(key="a", value="b")


def test_users_without_sealing_or_with_a_bad_file_stop_the_start(door):
    def complaint(*flags):
        ended = subprocess.run(door.command(*flags), capture_output=True, text=True, timeout=60)
        assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
        return ended.stderr

    assert "--tls-certificate" in complaint("--users", door.users)
    assert "optional" in complaint(*door.flags, "--sealing", "optional")
    hashed = by_password()["password"]
    for users, why in [
        ('{"a": {"password": "hunter2", "procedures": []}}', "is not a hash"),
        ('{"a": {"password": hunter2}}', "line 1 is not JSON"),
        ('{"a": {"certificate": "a"}}', "`procedures` must be a list"),
        ('{"a": {}, "a": {}}', '"a" is given twice'),
        ('{"a b": {}}', "a name has"),
        ('{"a": {"certificate": "a", "procedures": [], "max_connections": 0}}', "from 1 to"),
        (json.dumps({n: {"certificate": "c", "procedures": []} for n in "ab"}), "another user"),
        (json.dumps({"a": {"password": hashed.replace("ln=4", "ln=40")}}), "cost"),
    ]:
        door.users.write_text(f'{{"users": {users}}}')
        said = complaint(*door.flags)
        assert why in said and "hunter2" not in said


def test_no_secret_shows_in_a_command_line_a_log_a_status_or_metrics(door):
    door.start("--metrics", f"{door.host}:9424")
    door.ask("configure", trace=True)
    command = [sys.executable, "-m", "txtriage_cli", "call", door.host, "get", "key=a"]
    command += ["--ca", door.trial.ca, "--user", "bob", "--password-file", "-", "--timeout", "30"]
    calls = [
        subprocess.run(command, input=password, capture_output=True, text=True, timeout=120)
        for password in (f"{PASSWORD}\n", f"{PASSWORD}?\n")
    ]
    assert [(call.returncode, call.stdout) for call in calls] == [(0, '{"value": null}\n'), (1, "")]
    with door.connect(door.alice), urlopen(f"http://{door.host}:9424/metrics") as metrics:
        shown = [metrics.read().decode(), str(door.ask("status")), str(door.ask("sealing"))]
    shown += [door.log.read_text(), Path(f"/proc/{door.process.pid}/cmdline").read_text()]
    shown += [calls[1].stderr, repr(door.bob)]
    assert 'access_total{kind="denied"} 1' in shown[0]

    hashed = json.loads(door.users.read_text())["users"]["bob"]["password"]
    keys = [key.read_text().splitlines()[2] for key in door.trial.directory.glob("*.key")]
    for secret in ["correct horse", PASSWORD.encode().hex(), *hashed.split("$")[-2:], *keys]:
        assert secret not in "".join(shown)


def test_the_c_libraries_seal_and_say_who_called(door):
    def texts(*words):
        return (c_char_p * 10)(*(None if word is None else str(word).encode() for word in words))

    class Procedure(ctypes.Structure):
        _fields_ = (("name", c_char_p), ("arguments", c_uint32), ("result", c_uint32))

    server = ctypes.CDLL(str(installed("lib/libtxtriage_server.so.0")))
    client = ctypes.CDLL(str(installed("lib/libtxtriage_c.so.0")))
    server.txtriage_server_create.restype, server.txtriage_caller.restype = c_void_p, c_char_p
    argv = [str(word).encode() for word in ("engine", "--listen", door.host, *door.flags)]
    engine = c_void_p(server.txtriage_server_create(len(argv), (c_char_p * len(argv))(*argv)))
    procedures = (Procedure * 2)((b"get", 0, 64), (b"put", 0, 64))
    catalog = (c_size_t * 6)(ctypes.addressof(procedures), 2)

    def serve():
        ticket = POINTER(c_uint64)()
        while (count := server.txtriage_poll(engine, 0, -1, byref(ticket))) >= 0:
            if count:
                name = server.txtriage_caller(engine, c_uint64(ticket[0]))
                server.txtriage_complete(engine, c_uint64(ticket[0]), 0, name, c_size_t(len(name)))

    def connect(password):
        handle, sealing = c_void_p(), texts(door.trial.ca, None, None, None, "bob", password)
        fault = client.txtriage_client_connect_sealed(texts(door.host), sealing, byref(handle))
        stack.callback(client.txtriage_client_destroy, handle)
        return fault, handle

    def call(handle, procedure):
        answer = (c_size_t * 3)()
        assert client.txtriage_client_call(handle, procedure, None, c_size_t(0), None, answer) == 0
        return list((c_uint32 * 2).from_buffer(answer)), ctypes.string_at(*answer[1:])

    with ExitStack() as stack:
        stack.callback(server.txtriage_server_destroy, engine)
        assert server.txtriage_server_start(engine, catalog) == 0
        stack.enter_context(ThreadPoolExecutor(1)).submit(serve)
        stack.callback(server.txtriage_server_stop, engine)
        assert connect("wrong")[0] == -7
        fault, bob = connect(PASSWORD)
        assert (fault, call(bob, 0)) == (0, ([0, 0], b"bob"))
        assert call(bob, 1) == ([3, 6], b"Procedure `put` is forbidden to this user")


@pytest.mark.parametrize(("flags", "most"), [([], 64), (["--max-connections-per-address", "5"], 5)])
def test_one_address_that_opens_all_it_can_leaves_others_able_to_connect(door, flags, most):
    door.start("--max-connections", "64", *flags, plain=True)
    with socket.socket(type=socket.SOCK_DGRAM) as greedy:
        greedy.bind((door.host, 0))
        greedy.settimeout(30)
        kinds = []
        for nonce in range(100):
            greedy.sendto(RELEASED_CONNECT[:12] + nonce.to_bytes(8), (door.host, 7424))
            kinds.append(greedy.recv(2000)[1])
    assert kinds.count(ACCEPT) == most
    with door.connect(None, connections=3) as client:
        assert client.procedures.get(key="a").value is None


def test_a_strict_server_takes_todays_client_at_once_and_an_older_one_when_it_has_paid(door):
    door.start("--verify-addresses", "strict", plain=True)
    with door.connect(None, connections=40) as client:
        client.procedures.put(key="a", value="b")
    assert door.count("challenged") >= 40 and door.count("unpaid") == 0
    with socket.socket(type=socket.SOCK_DGRAM) as released:
        released.settimeout(30)
        for _ in range(20):
            released.sendto(RELEASED_CONNECT, (door.host, 7424))
        accept = released.recv(2000)
    assert accept[1] == ACCEPT
    assert door.count("unpaid") >= len(accept) // len(RELEASED_CONNECT) - 1 > 0


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize(("plain", "unpaid"), [(True, 0), (False, 1)], ids=["plain", "sealing"])
def test_beyond_loopback_only_a_plain_server_answers_with_more_than_it_got(door, plain, unpaid):
    door.start("--listen", "0.0.0.0", plain=plain, under=["unshare", "-rn"])
    inside = ["nsenter", "--user", "--net", "--preserve-credentials", f"-t{door.process.pid}"]
    send = ["bash", "-c", "ip link set lo up && cat >/dev/udp/127.0.0.1/7424"]
    subprocess.run([*inside, *send], input=RELEASED_CONNECT, check=True)
    wait_for(lambda: door.count("unpaid") + door.ask("status")["connections"] == 1)
    assert door.count("unpaid") == unpaid


@pytest.mark.usefixtures("namespaces")
def test_plain_beyond_loopback_is_warned_of(door):
    def warns(*flags):
        command = ["unshare", "-rn", *door.command(*flags)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            first = process.stderr.readline()
            process.kill()
        assert "Serving" in first or "Warning" in first
        return "unencrypted" in first

    everywhere = ("--listen", "0.0.0.0")
    assert warns(*everywhere)
    assert not warns(*everywhere, *door.flags)
    door.start(plain=True)
    assert "unencrypted" not in door.log.read_text()
