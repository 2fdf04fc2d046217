"""The hosts around the switch under test, and the frames that they send and expect."""

import struct
from dataclasses import dataclass, field
from itertools import count, cycle, islice

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from rig import wire
from txtriage_base.protocol import ROCE_PORT, TRIAGE_PORT

SEND_ONLY, WRITE_ONLY = 0x24, 0x2A


@dataclass(frozen=True)
class Host:
    port: int
    mac: str
    ip: str

    def ip_to(self, other, **fields):
        ip = IP(**{"src": self.ip, "dst": other.ip, "id": 0, "flags": "DF"} | fields)
        return Ether(src=self.mac, dst=other.mac) / ip

    def udp_to(self, other, payload, sport=TRIAGE_PORT, dport=TRIAGE_PORT, **fields):
        return self.ip_to(other) / UDP(sport=sport, dport=dport, **fields) / payload

    def roce_to(self, other, payload, sport, **fields):
        padding = -len(payload) % 4
        transport = BTH(migreq=1, padcount=padding, **fields) / (payload + bytes(padding))
        return self.udp_to(other, transport, sport, ROCE_PORT, chksum=0)


SWITCH = Host(0, "02:00:00:00:00:fe", "10.0.0.254")
SERVER = Host(1, "02:00:00:00:00:01", "10.0.0.1")
LEFT = Host(2, "02:00:00:00:00:02", "10.0.0.2")
RIGHT = Host(3, "02:00:00:00:00:03", "10.0.0.3")
# Receives the frames by which a test knows that the switch has caught up.
WITNESS = Host(4, "02:00:00:00:00:04", "10.0.0.4")
HOSTS = (SERVER, LEFT, RIGHT, WITNESS)


@dataclass(frozen=True)
class Client:
    host: Host
    connection: int
    connect_token: int
    udp_port: int

    @property
    def identity(self):
        return {"connection": self.connection, "connect_token": self.connect_token}

    def request(self, arguments=b"args", worker=0, **fields):
        fields = self.identity | {"sequence": next(_sequences)} | fields
        return Request(self, arguments, worker, fields)

    def result(self, value):
        return wire.result(value, sequence=next(_sequences), **self.identity)

    def wide_result(self, value):
        return wire.wide_result(value, sequence=next(_sequences), **self.identity)

    def bundle(self, *arguments, worker=0, **fields):
        """The frame of a bundle that has a request for each of `arguments`."""
        items = [wire.bundled_request(one, sequence=next(_sequences)) for one in arguments]
        payload = wire.bundle(wire.Kind.BUNDLE, items, **self.identity | fields)
        return self.host.udp_to(SERVER, payload, self.udp_port, TRIAGE_PORT + worker)

    def delivery(self, payload):
        """The frame in which the switch hands this client a result."""
        return SERVER.udp_to(self.host, payload, dport=self.udp_port, chksum=0)


@dataclass(frozen=True)
class Request:
    client: Client
    arguments: bytes
    worker: int
    fields: dict = field(hash=False)

    @property
    def payload(self):
        return wire.request(self.arguments, **self.fields)

    @property
    def entry(self):
        return wire.entry(self.arguments, **self.fields)

    def entry_in(self, size_class):
        if size_class in wire.WIDE_CLASSES:
            return wire.wide_entry(self.arguments, **self.fields)
        return self.entry

    @property
    def frame(self):
        port = TRIAGE_PORT + self.worker
        return self.client.host.udp_to(SERVER, self.payload, self.client.udp_port, port)

    def staged_entry(self, ring_slot):
        return wire.entry(struct.pack("!I", ring_slot), length=wire.STAGED, **self.fields)


_sequences = count(0x01020300)

ANN = Client(LEFT, 0x0101, 0xA0A1A2A3, 40001)
BOB = Client(RIGHT, 0x0202, 0xB0B1B2B3, 40002)
CYD = Client(LEFT, 0x0303, 0xC0C1C2C3, 40003)
WITNESS_CLIENT = Client(WITNESS, 0x0404, 0xD0D1D2D3, 40004)
CLIENTS = (ANN, BOB, CYD, WITNESS_CLIENT)
STRANGER = Client(RIGHT, 0x0505, 0xE0E1E2E3, 40005)


def some_requests(count, argument_bytes=4, **fields):
    clients = islice(cycle((ANN, BOB, CYD)), count)
    return [
        client.request(bytes((n + i) % 255 + 1 for i in range(argument_bytes)), **fields)
        for n, client in enumerate(clients)
    ]


def source_port(worker):
    """The port that the tests' steering table gives a worker."""
    return 50000 + worker


def steered(payload, worker=0):
    """The frame in which the switch sends a request or batch to a worker."""
    return SWITCH.udp_to(SERVER, payload, source_port(worker), TRIAGE_PORT + worker, chksum=0)
