"""`txtriage mininet` and `txtriage exec`, as they are typed."""

import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

pytestmark = pytest.mark.emulated

TXTRIAGE = [sys.executable, "-m", "txtriage_cli"]
LAB = """
hosts: [server, h1, {name: far-1, link: {bandwidth: 10Mbit}}]
workload: {records: 1000}
"""


def txtriage(*words, typed=""):
    line = [*TXTRIAGE, *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(line, input=typed, text=True, timeout=300, **pipes)


def prompt(*lines):
    run = txtriage("mininet", typed="\n".join(lines) + "\n")
    assert run.returncode == 0, run.stdout
    return run.stdout


@pytest.fixture(scope="module")
def lab():
    with TemporaryDirectory(prefix="txtriage-") as directory, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TXTRIAGE_RUN_DIR", directory)
        patch.setenv("HOME", directory)
        file = Path(directory, "lab.yaml")
        file.write_text(LAB)
        yield file


@pytest.fixture(scope="module")
def up(lab):
    started = txtriage("up", lab)
    assert started.returncode == 0, started.stdout
    yield
    txtriage("down")


def test_a_prompt_stops_the_deployment_that_it_started(lab):
    run = txtriage("mininet", lab, "--name", "own", typed="sh echo $TXTRIAGE_NAME\npingall 5\n")
    assert run.returncode == 0 and "own\n" in run.stdout and "(6/6 received)" in run.stdout
    assert "No deployment named own is up" in txtriage("status", "--name", "own").stdout


def test_a_wrong_name_is_answered_with_those_that_are_up(up):
    assert "Choose with --name among: default." in txtriage("status", "--name", "other").stdout


def test_the_prompt_shows_the_network(up):
    said = prompt("nodes", "net", "links", "dump", "py h1.MAC()", "switch ip -brief link")
    assert "far-1 h1 server switch ticker" in said
    assert "h1 eth0:port2" in said and "eth0<->port3 (OK OK)" in said
    assert "<Host far-1: eth0:10.0.0.3 " in said and "02:00:0a:00:00:02" in said
    assert "port254@" in said


def test_a_mistake_does_not_end_the_prompt(up):
    said = prompt("x nobody", "source no-such-file", "link h1 nobody down", "py 6 * 7")
    assert "42" in said and "Traceback" not in said


def test_hosts_and_the_switch_answer_ping_by_name(up):
    said = prompt("far-1 ping -c1 server", "h1 ping -c1 switch")
    assert "bytes from 10.0.0.1:" in said and "bytes from 10.0.0.254:" in said


def test_a_link_stays_down_until_it_is_brought_up(up):
    prompt("link server switch down")
    said = prompt("py net.ping([h1, server], '1')", "link server switch up", "pingall 10")
    assert "(0/2 received)" in said and "(6/6 received)" in said


def test_iperf_finds_the_bandwidth_both_ways_and_spares_other_iperfs(up):
    said = prompt(
        "h1 iperf -s -p 5002 > /dev/null &",
        "px far = net['far-1']",
        "py net.iperf([h1, far], seconds=1) and net.iperf([far, h1], seconds=1) and None",
        "h1 jobs",
    )
    units = {"K": 1e3, "M": 1e6, "G": 1e9}
    rates = [float(n) * units[u] for n, u in re.findall(r"Results: \['([\d.]+) (\w)bits", said)]
    assert len(rates) == 2 and max(rates) < 11e6, said
    assert "Running" in said


def test_ctrl_c_ends_the_command_and_not_the_prompt(up):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)

    def expect(text):
        shown = b""
        while text not in shown:
            assert select.select([keyboard], [], [], 60)[0], shown
            shown += os.read(keyboard, 1)

    session = subprocess.Popen(["setsid", "--ctty", *TXTRIAGE, "mininet"], **streams)
    try:
        for awaited, keys in [
            (b"mininet> ", b"h1 sh -c 'echo $((6 * 7)); exec sleep 600'\n"),
            (b"42", b"\x03"),
            (b"mininet> ", b"exit\n"),
        ]:
            expect(awaited)
            os.write(keyboard, keys)
        assert session.wait(60) == 0
    finally:
        session.kill()
        os.close(keyboard)
        os.close(terminal)


def test_exec_enters_the_switch_whose_plain_links_have_no_queue(up):
    on_switch = txtriage("exec", "switch", "tc", "qdisc").stdout
    assert "dev port2" in on_switch
    both = on_switch + txtriage("exec", "h1", "tc", "qdisc").stdout
    assert set(re.findall(r"qdisc (\w+)", both)) == {"noqueue"}
    assert "Did you mean `switch`?" in txtriage("exec", "swich", "true").stdout
