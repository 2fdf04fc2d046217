"""Seeded traffic and table changes for switches/fastswitch/tests/features/features.p4."""

import random
import struct

import finsy
from finsy.p4schema import P4Schema
from finsy.proto import p4r

from reference.trace import FEATURES, Packet
from rig.hosts import HOSTS

PACKETS_PER_CHANGE = 200
ETHERNET = bytes.fromhex("020000000001 020000000002 88b5")
OPS = (
    *("arithmetic", "wide", "stack", "hash", "tables", "registers"),
    *("exit", "truncate", "clone", "multicast", "recirculate"),
)
WITNESS_OP = 255
TEST_HEADER = struct.Struct("!BHBIQH")


class FeatureTraffic:
    program = FEATURES
    packets = 2000

    def __init__(self, seed, marker):
        self._random = random.Random(seed)
        self._schema = P4Schema(FEATURES.p4info)
        self._witness = ETHERNET + TEST_HEADER.pack(WITNESS_OP, 0, 0, 0, 0, 0) + marker

    def witnesses(self, port):
        return [(port, self._witness, len(HOSTS))]

    def steps(self):
        yield self._write(
            "INSERT",
            [
                finsy.P4MulticastGroupEntry(1, replicas=[(host.port, 1) for host in HOSTS]),
                finsy.P4MulticastGroupEntry(2, replicas=[(2, 7), (2, 8), (2, 9), (3, 7)]),
                finsy.P4CloneSessionEntry(1, replicas=[(3, 5)]),
                finsy.P4CloneSessionEntry(2, replicas=[(1, 5), (4, 6)]),
            ],
        )
        installed = []
        for number in range(self.packets):
            if number % PACKETS_PER_CHANGE == 0:
                yield self._write("DELETE", installed)
                installed = [*self._prefixes(), *self._patterns()]
                yield self._write("INSERT", installed)
            yield self._packet()

    def _write(self, verb, entities):
        updates = [p4r.Update(type=verb, entity=each.encode(self._schema)) for each in entities]
        return p4r.WriteRequest(updates=updates)

    def _prefixes(self):
        keys = set()
        for _ in range(12):
            length = self._random.choice((1, 2, 4, 32))
            keys.add((self._random.randrange(4), self._bits(length) << (32 - length), length))
        for a, x, length in sorted(keys):
            action = finsy.P4TableAction("set", port=self._random.randint(1, 4), y=self._bits(64))
            yield finsy.P4TableEntry(
                "prefixes",
                match=finsy.P4TableMatch(a=a, x=(x, length)),
                action=finsy.P4TableAction("discard") if length == 4 else action,
            )

    def _patterns(self):
        for priority in range(1, 9):
            b_mask, y_mask = self._random.choice((3, 0x1001)), self._random.choice((1, 1 << 63))
            fields = {
                "b": (self._bits(13) & b_mask, b_mask),
                "y": (self._bits(64) & y_mask, y_mask),
                "a": self._random.randrange(8),
            }
            match = {name: fields[name] for name in ["b", *self._random.sample(["y", "a"], 1)]}
            yield finsy.P4TableEntry(
                "patterns",
                match=finsy.P4TableMatch(match),
                action=finsy.P4TableAction("mark", c=priority),
                priority=priority,
            )

    def _bits(self, count):
        """Often the smallest or largest value, where arithmetic goes wrong."""
        return self._random.choice((0, 2**count - 1, *[self._random.getrandbits(count)] * 4))

    def _packet(self):
        op = self._random.choice((*OPS, "tables", "tables", "arithmetic"))
        c = self._bits(8)
        checksum = self._random.choice((0xFFFF - (c << 8), 1))
        fields = (self._random.getrandbits(16), c, self._bits(32), self._bits(64), checksum)
        rest = self._bits(128).to_bytes(16) + b"\x55" + self._bits(128).to_bytes(16) + b"tail!"
        frame = ETHERNET + TEST_HEADER.pack(OPS.index(op), *fields) + rest
        if self._random.random() < 0.1:
            # BMv2 looks ahead without checking the length, so leave it something to look at.
            frame = frame[: self._random.choice((20, *range(34, len(frame))))]
        return Packet(self._random.choice(HOSTS).port, frame, op, any_order=op == "multicast")
