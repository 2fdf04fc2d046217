"""What the tests of the Python clients share, chiefly the ledger's arguments and results."""

import socket
import struct
import time
from contextlib import ExitStack

ACCOUNT_0 = struct.pack("<II", 0, 0)


def post(number, account=0, amount=1):
    return struct.pack("<QIi", number, account, amount)


def runs(entry):
    return struct.unpack("<IIq", entry)[0]


def balance_after(entry):
    return struct.unpack("<IIq", entry)[2]


def posts(account):
    return struct.unpack("<Qq", account)[0]


def transactions(server):
    return [worker["transactions"] for worker in server.ask("status")["workers"]]


def free_udp_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for udp in sockets:
            udp.bind(("127.0.0.1", 0))
        return [udp.getsockname()[1] for udp in sockets]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
