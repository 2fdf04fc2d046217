"""However a command ends, no process, namespace, file or sysctl is left changed."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from rig.waiting import wait_for

pytestmark = pytest.mark.emulated

TXTRIAGE = [sys.executable, "-m", "txtriage_cli"]
# Those that Mininet would rewrite, and the one that the emulation sets in its own namespaces.
SYSCTLS = ["fs/file-max", "kernel/pty/max", "net/core/*mem_max", "net/core/netdev_max_backlog"]
SYSCTLS += ["net/ipv4/tcp_*mem", "net/ipv4/neigh/default/gc_*", "net/ipv6/conf/*/disable_ipv6"]


def machine_settings():
    files = [file for pattern in SYSCTLS for file in Path("/proc/sys").glob(pattern)]
    return {file: file.read_text() for file in files}, set(psutil.net_if_stats())


@pytest.fixture
def home(monkeypatch):
    """A short directory for all that the command makes, which also marks its processes."""
    before = machine_settings()
    with TemporaryDirectory(prefix="txtriage-") as directory:
        monkeypatch.setenv("TMPDIR", directory)
        monkeypatch.setenv("TXTRIAGE_RUN_DIR", directory)
        yield Path(directory)
    assert machine_settings() == before


def processes_of(home):
    """Namespaces have no names here, so they end with the last of these."""
    found = set()
    for process in psutil.process_iter(["cmdline"]):
        if str(home) in " ".join(process.info["cmdline"] or ()):
            with suppress(psutil.NoSuchProcess):
                found |= {process, *process.children(recursive=True)}
    return found


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("ending", "step", "exit_code"),
    [
        (signal.SIGINT, "Measuring", 130),
        (signal.SIGTERM, "Loading", 143),
        (signal.SIGKILL, "Measuring", -9),
    ],
)
def test_a_signal_leaves_nothing_of_a_benchmark(home, ending, step, exit_code):
    command = [*TXTRIAGE, "bench", "ycsb", "--records=1000", "--rungs=udp", "--rate=100"]
    with subprocess.Popen(
        [*command, "--seconds=600"], stderr=subprocess.PIPE, text=True, process_group=0
    ) as bench:
        assert any(step in line for line in bench.stderr)
        started = processes_of(home)
        os.killpg(bench.pid, ending)
        assert "Traceback" not in bench.stderr.read()
    assert bench.returncode == exit_code and len(started) > 5
    if ending == signal.SIGKILL:
        wait_for(lambda: not any(map(alive, started)))
    assert not any(map(alive, started))
    assert list(home.iterdir()) == []


def test_a_foreground_deployment_tells_systemd_that_it_is_ready_and_stops_on_sigterm(home):
    (home / "small.yaml").write_text("workload: {name: ycsb, records: 1000}")
    command = [*TXTRIAGE, "up", "--foreground", str(home / "small.yaml")]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(home / "notify"))
        systemd.settimeout(120)
        environment = os.environ | {"NOTIFY_SOCKET": str(home / "notify")}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as up:
            try:
                assert systemd.recv(99) == b"READY=1"
                started = processes_of(home)
            finally:
                up.terminate()
            assert "Traceback" not in up.stderr.read()
    assert up.returncode == 143 and not any(map(alive, started))
    assert not (home / "default").exists()


def test_up_serves_restarts_what_dies_and_goes_down(cli, home):
    def status():
        return json.loads(cli("status --json").stdout)

    (home / "small.yaml").write_text("workload: {name: ycsb, records: 1000}")
    assert cli("up", home / "small.yaml").returncode == 0
    try:
        again = cli("up")
        assert again.returncode == 1 and "already up" in again.stderr
        assert cli("exec h1 ping -c1 10.0.0.1").returncode == 0
        loaded = json.loads(cli("load --seconds=1 --rate=500 --clients=500 --json -").stdout)
        assert loaded["completed"] > 0 and loaded["procedures"]["read"]["p50_us"] > 0
        assert "server.max_connections" in cli("load --clients=9000").stderr
        view = cli("status")
        assert view.returncode == 0 and "requests: inline" in view.stdout

        command = [*TXTRIAGE, "load", "--seconds=600", "--rate=500"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
            load.stdout.readline()
            answered = status()["server"]["workers"]
            wait_for(lambda: status()["server"]["workers"] != answered)
            load.send_signal(signal.SIGINT)
            load.stdout.read()
        assert load.returncode == 130
        wait_for(lambda: status()["server"]["connections"] == 0)

        (ticker,) = (one for one in processes_of(home) if one.name() == "txtriage-ticker")
        ticker.kill()
        wait_for(lambda: status()["processes"]["ticker"]["restarts"])
        started = processes_of(home)
    finally:
        assert cli("down").stdout == "Stopped.\n"
    wait_for(lambda: not any(map(alive, started)))
    assert not (home / "default").exists()
    gone = cli("status")
    assert gone.returncode == 1 and "No deployment is up" in gone.stderr


def test_exec_enters_a_host_that_has_the_name_of_the_controllers(cli, home):
    (home / "lab.yaml").write_text("hosts: [server, localhost]\nworkload: {records: 1000}")
    assert cli("up", home / "lab.yaml").returncode == 0
    try:
        for host, address in {"server": "10.0.0.1/24", "localhost": "10.0.0.2/24"}.items():
            assert address in cli(f"exec {host} ip -brief address").stdout
    finally:
        cli("down")
