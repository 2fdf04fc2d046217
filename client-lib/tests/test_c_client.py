"""The C interface, through its example and through ctypes."""

import ctypes
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_void_p
from pathlib import Path

import pytest

from ledger_calls import ACCOUNT_0, post, posts, runs, until
from rig.waiting import pause
from txtriage_base.installed import installed
from txtriage_base.protocol import Status

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/clients/c"
HEADER = (ROOT / "client-lib/c/txtriage/c_client.h").read_text()
LIBRARY = "lib/libtxtriage_c.so.0"
POST, LOOKUP, BALANCE = range(3)
INVALID, UNREACHABLE, SERVER_FULL, BUSY, CLOSED = range(-1, -6, -1)


def layout(**fields):
    return type("Layout", (ctypes.Structure,), {"_fields_": list(fields.items())})


Options = layout(
    host=c_char_p,
    port=c_uint16,
    flags=c_uint8 * 2,
    connections=c_uint32,
    max_waiting=c_uint32,
    connect_timeout_ms=c_uint32,
    rest=c_uint32 * 10,
)
CallOptions = layout(timeout_ms=c_uint32, partition=c_uint16, rest=c_uint8 * 10)
Answer = layout(outcome=c_int, failure=c_int, result=c_void_p, result_bytes=c_size_t)
Callback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Answer))


class Client:
    def __init__(self, host, **options):
        self.library = ctypes.CDLL(str(installed(LIBRARY)))
        self.library.txtriage_client_error.restype = c_char_p
        self.handle, self.outcomes = c_void_p(), []
        self._done = Callback(lambda _, answer: self.outcomes.append(answer[0].outcome))
        given = Options(host.encode(), **options)
        self.status = self.library.txtriage_client_connect(byref(given), byref(self.handle))

    def __getattr__(self, name):
        return lambda *rest: self.library[f"txtriage_client_{name}"](self.handle, *rest)

    def error(self):
        return self.library.txtriage_client_error().decode()

    def run(self, procedure, arguments, **options):
        """The outcome and result, or the fault and its text."""
        answer, size = Answer(), c_size_t(len(arguments))
        if fault := self.call(
            procedure, arguments, size, byref(CallOptions(**options)), byref(answer)
        ):
            return fault, self.error()
        return answer.outcome, ctypes.string_at(answer.result, answer.result_bytes)

    def begin(self, procedure, arguments):
        return self.submit(procedure, arguments, c_size_t(len(arguments)), None, self._done, None)


def test_the_example_builds_with_cmake_and_with_pkg_config(loopback, installation, tmp_path):
    prefix = installation("client-library")
    subprocess.run(["cmake", EXAMPLE, f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    found = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "txtriage-c"], env=found)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run(
        ["cc", *strict, EXAMPLE / "deposits.c", *flags.split()], cwd=tmp_path, check=True
    )
    loopback.server()
    for program, balance in (("deposits", 5000), ("a.out", 10_000)):
        output = subprocess.check_output([tmp_path / program, loopback.host], text=True)
        assert output == f"1000 committed, balance {balance}\n"


def test_the_library_exports_what_its_header_declares_and_nothing_else():
    command = ["nm", "-Dj", "--defined-only", "--without-symbol-versions", installed(LIBRARY)]
    exported = set(subprocess.check_output(command, text=True).split()) - {"TXTRIAGE_0"}
    assert exported == set(re.findall(r"(txtriage_\w+)\(", HEADER))


def test_the_outcomes_are_the_statuses_of_the_wire():
    stated = {name: int(n) for name, n in re.findall(r"TXTRIAGE_OUTCOME_(\w+) = (\d)", HEADER)}
    assert stated == {**Status.__members__, "NOT_SENT": len(Status)}


def test_a_call_reaches_the_server_of_its_partition(loopback):
    for port in ("7424", "7500"):
        loopback.server("--servers", f"{loopback.host},{loopback.host}:7500", "--port", port)
    client = Client(loopback.host)
    shards = (c_uint16 * 2)(9, 9)
    assert (client.shards(shards, c_size_t(1)), list(shards)) == (2, [0, 9])
    assert [client.partition_of(key, c_size_t(1)) for key in (b"a", b"b")] == [1, 0]
    assert client.run(POST, post(1, account=1), partition=1)[0] == Status.COMMITTED
    assert [runs(client.run(LOOKUP, post(1)[:8], partition=one)[1]) for one in (0, 1)] == [0, 1]
    client.destroy()


def test_threads_share_a_client_and_each_has_its_own_results(loopback):
    loopback.server()
    client = Client(loopback.host)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda number: client.run(POST, post(number)), range(400)))
    assert len(set(answers)) == 400
    assert {(outcome, runs(entry)) for outcome, entry in answers} == {(Status.COMMITTED, 1)}
    assert posts(client.run(BALANCE, ACCOUNT_0)[1]) == 400
    assert client.run(POST, post(400, amount=-500)) == (Status.ROLLED_BACK, b"")
    assert client.run(9, b"") == (Status.BAD_CALL, b"")
    client.destroy()


def test_every_callback_runs_once_even_if_the_client_is_destroyed(loopback):
    server = loopback.server()
    client = Client(loopback.host, max_waiting=2)
    assert [client.begin(POST, post(number)) for number in range(3)] == [0, 0, BUSY]
    assert client.poll_in_ms() == 0
    until(lambda: client.poll(10) >= 0 and len(client.outcomes) == 2)

    pause(server.process)
    assert client.run(POST, post(3), timeout_ms=50)[0] == Status.UNKNOWN
    assert client.begin(POST, post(4)) == client.close(0) == 0
    assert client.run(POST, post(5)) == (CLOSED, "the client is closed")
    client.destroy()
    assert client.outcomes == [Status.COMMITTED, Status.COMMITTED, Status.UNKNOWN]


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda client: client.run(POST, bytes(200_000))[0], "200000 bytes"),
        (lambda client: client.run(POST, post(1), partition=2)[0], "partition 2"),
        (lambda client: client.run(256, b"")[0], "0 to 255"),
        (lambda client: client.type(b"withdraw"), "use post, lookup, balance"),
        (lambda client: client.type(None), "NULL"),
        (lambda client: client.call(POST, None, c_size_t(4), None, byref(Answer())), "NULL"),
        (lambda client: client.submit(POST, None, c_size_t(0), None, None, None), "NULL"),
    ],
)
def test_a_mistake_is_named(loopback, mistake, text):
    loopback.server()
    client = Client(loopback.host)
    assert mistake(client) == INVALID
    assert text in client.error()
    client.destroy()


def test_connecting_tells_an_absent_server_from_a_full_one(loopback):
    absent = Client(loopback.host, connect_timeout_ms=50)
    assert (absent.status, absent.handle.value) == (UNREACHABLE, None)
    loopback.server("--max-connections", "1")
    assert Client(loopback.host, connections=2, connect_timeout_ms=1000).status == SERVER_FULL
