"""However a command ends, no process, namespace, file or sysctl is left changed."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from txtriage_mininet.privilege import has_root

pytestmark = pytest.mark.skipif(not has_root(), reason="an emulated network needs root or sudo")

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


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def txtriage(*arguments):
    done = subprocess.run([*TXTRIAGE, *arguments], capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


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


def test_up_serves_restarts_what_dies_and_goes_down(home):
    (home / "small.yaml").write_text("workload: {name: ycsb, records: 1000}")
    assert txtriage("up", str(home / "small.yaml"))[0] == 0
    try:
        exit_code, complaint = txtriage("up")
        assert exit_code == 1 and "already up" in complaint
        assert txtriage("exec", "h1", "ping", "-c1", "10.0.0.1")[0] == 0
        assert txtriage("load", "--seconds=1", "--rate=500")[0] == 0
        exit_code, view = txtriage("status")
        assert exit_code == 0 and "requests: inline" in view

        (ticker,) = (one for one in processes_of(home) if one.name() == "txtriage-ticker")
        ticker.kill()
        wait_for(
            lambda: json.loads(txtriage("status", "--json")[1])["processes"]["ticker"]["restarts"]
        )
        started = processes_of(home)
    finally:
        assert txtriage("down") == (0, "Stopped.\n")
    wait_for(lambda: not any(map(alive, started)))
    assert not (home / "default").exists()
    exit_code, complaint = txtriage("status")
    assert exit_code == 1 and "No deployment is up" in complaint
