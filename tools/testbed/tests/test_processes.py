"""Process control, through a real agent that has no privilege."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import psutil
import pytest

from txtriage_base.errors import InputError, TxtriageError
from txtriage_testbed.node import DETACH, Node, start_local_agent
from txtriage_testbed.processes import ProcessDiedError, Processes
from txtriage_testbed.programs import Program

# Answers every request with its process id, but on `crash` it hangs up and slowly dies.
SERVICE = """
import os, socket, sys, time
with socket.socket(socket.AF_UNIX) as listener:
    listener.bind(sys.argv[1])
    listener.listen()
    while True:
        peer, _ = listener.accept()
        if b"crash" in (request := peer.recv(999)):
            peer.close()
            time.sleep(0.3)
            sys.exit("the disk is on fire")
        if request:
            peer.sendall(b'{"pid": %d}\\n' % os.getpid())
"""


@pytest.fixture
def node():
    argv = [*DETACH, sys.executable, "-m", "txtriage_testbed.agent", mkdtemp(prefix="txtriage-")]
    with closing(start_local_agent("the agent", argv)) as machine:
        yield Node("here", machine)


@pytest.fixture
def processes(node):
    processes = Processes(node.directory)
    argv = [sys.executable, "-Sc", SERVICE, str(processes.socket("service"))]
    processes.launch(Program("service", node, argv, managed=True))
    processes.wait_ready("service")
    return processes


def test_a_killed_process_is_no_failure_and_can_be_started_again(processes):
    first = processes.call("service", "status")["pid"]
    processes.kill("service")
    processes.check()
    assert processes.exit_codes() == {"service": -signal.SIGKILL}
    processes.start("service")
    assert processes.call("service", "status")["pid"] != first


def test_a_restart_replaces_the_process(processes):
    first = processes.call("service", "status")["pid"]
    processes.restart("service")
    assert processes.call("service", "status")["pid"] != first
    assert not psutil.pid_exists(first)


def test_resident_memory_is_that_of_the_named_process(processes):
    service = psutil.Process(processes.call("service", "pid")["pid"])
    assert processes.resident_bytes("service") == pytest.approx(service.memory_info().rss, rel=0.1)


def test_a_paused_process_still_stops_in_order(processes):
    processes.signal("service", signal.SIGSTOP)
    assert processes.stop("service") == -signal.SIGTERM


def test_a_call_that_fails_quotes_the_process_that_died(processes):
    with pytest.raises(ProcessDiedError, match=r"service on host here ended[^$]*disk is on fire"):
        processes.call("service", "crash")


def test_exit_code_2_is_the_users_mistake(node, processes):
    processes.launch(Program("picky", node, ["sh", "-c", "echo no such flag; exit 2"], (), True))
    with pytest.raises(InputError, match="no such flag"):
        processes.wait_ready("picky")


def test_closing_stops_processes_and_undoes_changes_in_reverse(node, processes, tmp_path):
    pid = processes.call("service", "status")["pid"]
    for step in "ab":
        node.run("true", undo=("sh", "-c", f"echo {step} >> {tmp_path}/undone"))
    with pytest.raises(TxtriageError, match="`false` failed on here"):
        node.run("false", undo=("sh", "-c", f"echo never >> {tmp_path}/undone"))
    node.machine.close()
    assert not psutil.pid_exists(pid)
    assert Path(tmp_path, "undone").read_text() == "b\na\n"
    assert not node.directory.exists()
