"""Process control, through a real agent that has no privilege."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import psutil
import pytest

from rig.waiting import wait_for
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

RELAY = """
import asyncio, pathlib, sys
from txtriage_base import management
async def main(own, peer):
    async with management.serve(own, {"sync": lambda _: management.call_async(peer, "crash")}):
        await asyncio.Event().wait()
asyncio.run(main(*map(pathlib.Path, sys.argv[1:])))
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


def test_a_callee_that_cannot_reach_a_dying_process_is_not_blamed(node, processes):
    argv = [sys.executable, "-c", RELAY, *(str(processes.socket(n)) for n in ("relay", "service"))]
    processes.launch(Program("relay", node, argv, managed=True))
    processes.wait_ready("relay")
    with pytest.raises(ProcessDiedError, match="disk is on fire"):
        processes.call("relay", "sync")


def test_each_process_that_died_is_quoted(node, processes):
    for name in ("first", "second"):
        processes.launch(Program(name, node, ["sh", "-c", f"echo {name} words; exit 1"]))
    wait_for(lambda: list(processes.exit_codes().values()).count(1) == 2)
    with pytest.raises(ProcessDiedError, match=r"first words\nsecond .*\n  second words"):
        processes.check()


def test_last_words_are_kept_when_the_log_cannot_be_written(node, processes):
    agent = psutil.Process(processes.call("service", "status")["pid"]).parent()
    agent.rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    processes.launch(Program("writer", node, ["sh", "-c", "echo no room; exit 1"], (), True))
    with pytest.raises(ProcessDiedError, match="no room"):
        processes.wait_ready("writer")
    assert (node.directory / "writer.log").read_text() == ""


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
