"""The controller as a process."""

import json
import subprocess
import sys

import pytest

from rig.waiting import wait_until_listening
from txtriage_base import management


@pytest.fixture
def command(sockets):
    flags = {"deployment": "lab.yaml", "server": "s.sock", "management": "c.sock"}
    words = [f"--{flag}={sockets / name}" for flag, name in flags.items()]
    return [sys.executable, "-m", "txtriage_control", f"--switch=unix:{sockets}/p4.sock", *words]


def test_it_waits_for_its_peers_says_so_and_ends_cleanly(command, sockets):
    (sockets / "lab.yaml").touch()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until_listening(process, sockets / "c.sock")
            assert "Cannot reach the switch" in process.stderr.readline()
            with pytest.raises(management.RefusedError, match=r"p4.sock.*s\.sock"):
                management.call(sockets / "c.sock", "sync", seconds=0.1)
        finally:
            process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert not (sockets / "c.sock").exists()


def test_a_bad_file_gets_one_line_and_exit_code_2(command, sockets):
    (sockets / "lab.yaml").write_text("\nswitch: {ticker_port: 510}")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith(
        "lab.yaml:2: switch.ticker_port: 510 is the loop port. Choose another.\n"
    )
    assert done.stderr.count("\n") == 1


def test_status_shows_a_controller_that_was_started_by_hand(command, sockets, cli):
    (sockets / "lab.yaml").write_text("workload: tpcc")
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_listening(process, sockets / "c.sock")
            view = cli("status --controller", sockets / "c.sock")
            status = json.loads(cli("status --json - --controller", sockets / "c.sock").stdout)
        finally:
            process.terminate()
    shown = " ".join(view.stdout.split())
    assert "tpcc through the embedded switch" in shown and "The server does not answer" in shown
    assert (status["pid"], status["server"]) == (process.pid, None)
    assert "Cannot reach the switch" in status["controller"]["problems"][0]
