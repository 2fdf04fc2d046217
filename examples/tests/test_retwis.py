"""Retwis, built outside the tree against the installed files, as docs/workloads.md says."""

import json
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

import txtriage
from rig.waiting import wait_until_listening
from txtriage_base.installed import installed

POST = struct.Struct("=qI100s")


@pytest.fixture(scope="module")
def library(installation, tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("retwis"), installation()
    shutil.copy(Path(__file__).parents[1] / "retwis" / "retwis.cc", folder)
    flags = ["-std=c++20", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{files}/include"]
    inputs = ["retwis.cc", files / "lib" / "libtxtriage_engine.a"]
    subprocess.run(["c++", *flags, *inputs, "-o", "libretwis.so"], cwd=folder, check=True)
    return folder / "libretwis.so"


@pytest.fixture
def client(library):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    workload = json.dumps({"name": "retwis", "library": str(library), "users": 4})
    flags = ["--workload", workload, "--listen", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([installed("bin/netsilo"), *flags]) as server:
        try:
            with txtriage.connect("127.0.0.1", port) as connected:
                yield connected
        finally:
            server.kill()


def page(client, procedure, user):
    posts = POST.iter_unpack(client.call(procedure, struct.pack("=I", user)))
    return [(author, text.rstrip(b"\0")) for _, author, text in posts]


def test_the_load_generator_takes_a_library_without_a_name_as_the_server_does(library, tmp_path):
    management = tmp_path / "s"
    flags = ["--workload", json.dumps({"library": str(library)}), "--management", management]
    with subprocess.Popen(
        [installed("bin/txtriage-load"), "--server", "127.0.0.1", *flags]
    ) as load:
        wait_until_listening(load, management)
        load.terminate()
    assert load.returncode == 0


def test_a_timeline_has_the_ten_newest_posts_of_those_followed(client):
    posts = [(1 + number % 3, b"post %d" % number) for number in range(33)]
    for author, text in posts:
        client.call("post", struct.pack("=I", author) + text)
    assert page(client, "timeline", 0) == []
    for other in (1, 3):
        client.call("follow", struct.pack("=II", 0, other))

    newest_first = posts[::-1]
    assert page(client, "timeline", 0) == [post for post in newest_first if post[0] != 2][:10]
    assert page(client, "user_posts", 2) == [post for post in newest_first if post[0] == 2][:10]
    with pytest.raises(txtriage.RolledBackError):
        client.call("follow", struct.pack("=II", 0, 1))
    with pytest.raises(txtriage.BadCallError):
        client.call("post", struct.pack("=I", 4))


@pytest.mark.emulated
@pytest.mark.parametrize(
    "line", ["bench --rungs adaptive --seconds 0.2", "chaos --faults loss,kill_server --seconds 1"]
)
def test_bench_and_chaos_drive_it_behind_the_switch(cli, library, line):
    done = cli(line, library, "--json", "-")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["consistent"] is True
    assert (result.get("committed") or result["rungs"]["adaptive"]["completed"]) > 0
