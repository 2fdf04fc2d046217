"""What goes through txtriage-valkey, and what does not."""

import asyncio
import os
import subprocess

import pytest

import txtriage
from txtriage import CommandError, CommandRefusedError, ReplyTooLongError
from txtriage.valkey import encode
from txtriage_workloads import resolve

LIMIT = 128 << 10


@pytest.fixture
def client(pair):
    pair.start_node()
    pair.start_adapter()
    with txtriage.connect(pair.host) as connected:
        yield connected


def test_replies_are_python_values(client):
    every_byte = bytes(range(256))
    for command, reply in [
        (("SET", every_byte, b"\r\n" + every_byte), b"OK"),
        (("get", memoryview(every_byte)), b"\r\n" + every_byte),
        (("GET", "missing"), None),
        (("SET", "", ""), b"OK"),
        (("GET", ""), b""),
        (("INCRBY", "n", -(2**62)), -(2**62)),
        (("INCRBYFLOAT", "x", 0.25), b"0.25"),
        (("RPUSH", "l", "é", "", 3), 3),
        (("LRANGE", "l", 0, -1), ["é".encode(), b"", b"3"]),
        (("LRANGE", "missing", 0, -1), []),
        (("LPOP", "missing", 2), None),
        (("MGET", "x", "missing"), [b"0.25", None]),
        (("XADD", "BLOCK", "1-1", "f", "v"), b"1-1"),
        (("XREAD", "STREAMS", "BLOCK", 0), [[b"BLOCK", [[b"1-1", [b"f", b"v"]]]]]),
        (("XGROUP", "CREATE", "BLOCK", "block", "$"), b"OK"),
        (("XREADGROUP", "GROUP", "block", "block", "STREAMS", "BLOCK", ">"), None),
        (("OBJECT", "refcount", "l"), 1),
        (("PING",), b"PONG"),
        (("KEYS", "l*"), [b"l"]),
    ]:
        assert client.execute(*command) == reply, command


def test_functions_and_scripts_run(client, pair):
    code = "function(keys, args) return redis.call('INCRBY', keys[1], args[1]) end"
    pair.ask("FUNCTION", "LOAD", f"#!lua name=mine\nredis.register_function('add', {code})")
    assert client.execute("FCALL", "add", 1, "n", 5) == 5
    one, error = client.execute("EVAL", "return {1, redis.error_reply('MY own')}", 0)
    assert one == 1 and error.code == "MY"
    nested = client.execute("EVAL", "local t = 7 for i = 1, 1500 do t = {t} end return t", 0)
    for _ in range(1500):
        (nested,) = nested
    assert nested == 7


def test_valkeys_errors_are_raised(client):
    client.execute("SET", "k", "text")
    for command, code in [
        (("LPUSH", "k", 1), "WRONGTYPE"),
        (("GET",), "ERR"),
        (("EVAL", "return 1"), "ERR"),
        (("EVALSHA", "0" * 40, 0), "NOSCRIPT"),
    ]:
        with pytest.raises(CommandError) as caught:
            client.execute(*command)
        assert caught.value.code == code
    assert client.execute("GET", "k") == b"text"


def test_a_script_whose_error_reads_like_a_redirection_runs_once(client, pair):
    script = "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])"
    errors = [f"MOVED 1 {pair.host}:6379", f"ASK 1 {pair.host}:6379", "TRYAGAIN x", "CLUSTERDOWN x"]
    for error in errors:
        with pytest.raises(CommandError, match=error):
            client.execute("EVAL", script, 1, "runs", error, timeout=5)
    assert client.execute("GET", "runs") == b"4"


def test_long_commands_and_replies_reach_the_limit_and_are_clear_beyond(client):
    value = os.urandom(LIMIT - 5)
    assert client.execute("SET", "k", value) == b"OK"
    with pytest.raises(ValueError, match="the limit is 131,072"):
        client.execute("SET", "k", value + b"x")
    client.execute("APPEND", "k", "1234")
    assert client.execute("GET", "k") == value + b"1234"
    client.execute("APPEND", "k", "5")
    for command in [
        ("GET", "k"),
        ("MGET", *"k" * 30),
        ("EVAL", "return {ok = string.rep('x', 1000000)}", 0),
        ("EVAL", "local t = {} for i = 1, 99999 do t[i] = i end return t", 0),
    ]:
        with pytest.raises(ReplyTooLongError, match="The command ran"):
            client.execute(*command)
        assert client.execute("STRLEN", "k") == LIMIT


def test_refusals_name_the_command_and_the_reason(client, pair):
    refused = {
        "blocks": [
            "BLPOP l 0",
            "BZMPOP 0 1 z MIN",
            "WAIT 1 0",
            "XREAD COUNT 1 block 0 STREAMS s 0",
            "XREAD BLOCK\0 0 STREAMS s $",
            "XREADGROUP GROUP\0x STREAMS c BLOCK 0 STREAMS s >",
        ],
        "subscribes": ["SUBSCRIBE c", "SSUBSCRIBE c", "PUNSUBSCRIBE"],
        "holds state": [
            *["MULTI", "WATCH k", "SELECT 1", "AUTH x", "HELLO 3", "QUIT", "RESET", "ASKING"],
            *["CLIENT REPLY OFF", "SCRIPT DEBUG YES"],
        ],
        "administers": [
            *["FLUSHALL", "CONFIG SET maxmemory 1", "SHUTDOWN", "MONITOR", "FUNCTION FLUSH"],
            *["SWAPDB 0 1", "ACL WHOAMI", f"MIGRATE {pair.host} 1 k 0 1", "DEBUG SLEEP 9"],
        ],
        "no such command": ["NONSENSE k", "OBJECT NONSENSE k", "config|get x"],
    }
    client.execute("SET", "k", "kept")
    for reason, commands in refused.items():
        for words in map(str.split, commands):
            with pytest.raises(CommandRefusedError, match=reason) as caught:
                client.execute(*words)
            assert str(caught.value).startswith(words[0])
    assert client.execute("GET", "k") == b"kept"


def test_a_cluster_takes_only_commands_of_one_slot(pair):
    pair.start_node("--cluster-enabled", "yes")
    pair.start_adapter()
    with txtriage.connect(pair.host) as client:
        for command in [
            "KEYS *",
            "SCAN 0",
            "DBSIZE",
            "RANDOMKEY",
            "SCRIPT LOAD x",
            "PUBSUB NUMPAT",
        ]:
            with pytest.raises(CommandRefusedError, match="only one node"):
                client.execute(*command.split())
        with pytest.raises(CommandRefusedError, match="own channel"):
            client.execute("PUBLISH", "txtriage:adapters", "x")
        pair.ask("CLUSTER", "ADDSLOTSRANGE", "0", "16383")  # It is down for its first two seconds.
        assert client.execute("INCR", "n") == 1
        with pytest.raises(CommandError, match="CROSSSLOT"):
            client.execute("MGET", "a", "b")


def test_malformed_calls_are_refused(client, serve):
    for arguments in [b"", b"\x05GET", b"\x03GET\x80", b"\xff" * 20]:
        with pytest.raises(txtriage.BadCallError):
            client.call("execute", arguments)
    for command in [(), ("SET", "k", None), ("SET", "k", True), ("SET", "k", [1])]:
        with pytest.raises(TypeError):
            client.execute(*command)
    netsilo = serve({"name": "kv"})
    with txtriage.connect(netsilo.host) as other, pytest.raises(TypeError, match="txtriage-valkey"):
        other.execute("GET", "k")


def test_a_set_of_16_and_100_bytes_fits_a_narrow_stride():
    names = [kind.name for kind in resolve("valkey").types]
    assert len(encode(("SET", "k" * 16, "v" * 100), names)[1]) <= 120


def test_tasks_calls_share_writes_to_the_node(client, pair):
    async def count():
        async with await txtriage.connect_async(pair.host, connections=8) as shared:
            with pytest.raises(CommandRefusedError):
                await shared.execute("MULTI")
            return await asyncio.gather(*(shared.execute("INCR", "n") for _ in range(2000)))

    assert sorted(asyncio.run(count())) == list(range(1, 2001))
    stats = dict(line.partition(":")[::2] for line in pair.ask("INFO", "stats").splitlines())
    assert int(stats["total_reads_processed"]) < 1000


def test_credentials_come_from_a_file(pair):
    secret, file = "open sesame", pair.directory / "credentials"
    pair.start_node()
    rights = "~* &txtriage:adapters +@read +set +ping +hello +command"
    pair.ask("ACL", "SETUSER", "app", "on", f">{secret}", *rights.split())
    pair.ask("ACL", "SETUSER", "default", "off")
    for text, complaint in [(f"app\n{secret}x\n", "WRONGPASS"), ("", "must hold a password")]:
        file.write_text(text)
        argv = pair.adapter_argv("--valkey-credentials", file)
        done = subprocess.run(argv, capture_output=True, text=True, timeout=30)
        assert done.returncode == 2 and complaint in done.stderr and secret not in done.stderr
    file.write_text(f"app\n{secret}\n", encoding="utf-8-sig", newline="\r\n")
    pair.start_adapter("--valkey-credentials", file, "--valkey", f"{pair.host}:6379")
    with txtriage.connect(pair.host) as client:
        assert client.execute("SET", "k", 1) == b"OK"
        with pytest.raises(CommandError, match="NOPERM"):
            client.execute("DEL", "k")


def test_bad_flags_get_one_line(pair):
    for flags, complaint in [
        (["--valkey", "nowhere"], "neither HOST:PORT"),
        (["--workload", '{"name": "ycsb"}'], "--workload must be"),
        (["--data-dir", "x"], "the node keeps the data"),
        (["--valkey-timeout-ms"], "needs a value"),
    ]:
        done = subprocess.run(pair.adapter_argv(*flags), capture_output=True, text=True, timeout=30)
        assert done.returncode == 2 and complaint in done.stderr and done.stderr.count("\n") == 1
