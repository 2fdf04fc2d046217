"""A real server on a data directory that has met trouble."""

import itertools
import os
import struct

import pytest

POST, LOOKUP, BALANCE = range(3)
OUT_OF_RESOURCES = 4
ON_FULL_DISK = """
mount -t tmpfs -o size=4m none "$0/disk" && cp "$0"/data/* "$0/disk" || exit
cat /dev/zero > "$0/disk/checkpoint-unfinished" 2> /dev/null
exec "$@"
"""


def posts_in(rig):
    return struct.unpack("=Qq", rig.connect().call(BALANCE, bytes(8))[1])[0]


def test_a_ledger_that_met_its_memory_limit_starts_again_with_the_same_flags(rig):
    flags = ("--data-dir", str(rig.directory / "data"), "--memory-limit-mib", "1")
    server = rig.start(*flags, "--window", "128", "--max-connections", "8")
    client = rig.connect()
    ids, statuses = itertools.count(), []
    while statuses.count(OUT_OF_RESOURCES) < 100:
        for post in itertools.islice(ids, 100):
            client.send(client.request(POST, struct.pack("=QIi", post, 0, 1)))
        statuses += [client.result()[0] for _ in range(100)]
    server.kill()
    server.wait()

    rig.start(*flags)
    assert posts_in(rig) == statuses.count(0) > 5000
    assert rig.manage("check")["consistent"]


@pytest.mark.parametrize("mark", [b"", b"x" * 24])
def test_a_cut_log_beside_a_damaged_mark_is_refused_until_the_mark_is_removed(rig, mark):
    data = rig.directory / "data"
    server = rig.start("--data-dir", str(data))
    client = rig.connect()
    for post in range(10):
        client.call(POST, struct.pack("=QIi", post, 0, 1))
    server.kill()
    server.wait()
    log = data / "log-00000001"
    log.write_bytes(log.read_bytes()[:-1])
    (data / "acknowledged").write_bytes(mark)

    server = rig.launch("--data-dir", str(data))
    assert f"remove {data}/acknowledged to give up" in server.communicate(timeout=10)[1]
    assert server.returncode == 2

    (data / "acknowledged").unlink()
    server = rig.start("--data-dir", str(data))
    assert posts_in(rig) == 9
    server.terminate()
    assert "acknowledged transactions are lost" in server.communicate(timeout=60)[1]


@pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")
def test_a_checkpoint_that_filled_the_disk_makes_way_for_the_next_start(rig):
    server = rig.start("--data-dir", str(rig.directory / "data"))
    rig.connect().call(POST, struct.pack("=QIi", 1, 0, 1))
    server.kill()
    server.wait()

    (rig.directory / "disk").mkdir()
    rig.wrapper = ["unshare", "--mount", "sh", "-c", ON_FULL_DISK, rig.directory]
    rig.start("--data-dir", str(rig.directory / "disk"))
    assert posts_in(rig) == 1
