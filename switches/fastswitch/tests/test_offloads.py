"""A switch on a veth, in a network namespace of the test's own."""

import shutil
import subprocess
import sys

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]

# Sends two TCP SYNs to a switch's port, after the shell command in its argument.
CONNECT = """
import socket, subprocess, sys, time
from txtriage_fastswitch.native import NativeSwitch

subprocess.run(["sh", "-ec", '''
    ip link add port1 type veth peer host
    ip address add 10.0.0.1/24 dev host
    ip link set port1 up
    ip link set host addrgenmode none || true  # No IPv6, whose frames would be counted.
    ip link set host up
    ip neighbour add 10.0.0.2 lladdr 02:00:00:00:00:02 dev host
''' + sys.argv[1]], check=True)
with NativeSwitch() as switch, socket.socket() as first, socket.socket() as second:
    switch.attach_interface(1, "port1")
    for client in (first, second):
        client.setblocking(False)
        client.connect_ex(("10.0.0.2", 80))
    while switch.status()["received"] < 2:
        time.sleep(0.01)
"""


def complaints(preparation):
    if not shutil.which("ethtool") or subprocess.call([*ISOLATED, "true"]):
        pytest.skip("needs ethtool and a network namespace: run as root")
    command = [*ISOLATED, sys.executable, "-c", CONNECT, preparation]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stderr


def test_checksum_offload_is_reported_once_with_a_command_that_mends_it():
    [warning] = complaints("true").splitlines()
    assert "port1" in warning and "TCP" in warning
    fix = warning.split("`")[1].replace("INTERFACE", "host")
    assert complaints(fix) == ""
