"""Seeded traffic and table changes for switches/fastswitch/tests/features/features.p4."""

import random
import struct
import time
from typing import NamedTuple

import finsy
from finsy.p4schema import P4Schema
from finsy.proto import p4r

from reference.trace import FEATURES, Packet, Reading
from rig.hosts import HOSTS

PACKETS_PER_CHANGE = 200
ETHERNET = bytes.fromhex("020000000001 020000000002 88b5")
OPS = (
    *("arithmetic", "wide", "stack", "hash", "tables", "registers"),
    *("exit", "truncate", "clone", "multicast", "recirculate"),
    *("ranges", "meters", "resubmit", "egress clone", "random", "times"),
)
# BMv2 itself would not send the same bytes for these again.
VARYING_OPS = ("random", "times")
WITNESS_OP = 255
TEST_HEADER = struct.Struct("!BHBIQH")
TIMES_HEADER = struct.Struct("!6s6sIIIIB")
REPORT_END = len(ETHERNET) + TEST_HEADER.size + 10
CLONE_GENERATIONS = 3
MANY_REPLICAS = 6

# The trace ends with these packets, which come faster than this meter refills.
TIMED_PACKETS = 1000
REFILLING_METER = 3
REFILLING_RATES = finsy.P4MeterConfig(cir=20, cburst=20, pir=40, pburst=40)


def frame_of(op, a=0, b=0, c=0, x=0, y=0):
    return ETHERNET + TEST_HEADER.pack(op, a << 13 | b, c, x, y, 0)


class Times(NamedTuple):
    """times_h, which follows the report in the answer to a "times" packet."""

    arrived: int
    left: int
    enqueued: int
    waited: int
    enq_depth: int
    deq_depth: int
    colour: int

    @classmethod
    def of(cls, frame):
        arrived, left, *rest = TIMES_HEADER.unpack_from(frame, REPORT_END)
        return cls(int.from_bytes(arrived), int.from_bytes(left), *rest)


class FeatureTraffic:
    program = FEATURES
    packets = 4000

    def __init__(self, seed, marker):
        self._random = random.Random(seed)
        self._schema = P4Schema(FEATURES.p4info)
        self._witness = frame_of(WITNESS_OP) + marker
        self._last_op = None

    def witnesses(self, port):
        """A witness may overtake a clone that egress has yet to make."""
        rounds = 1 + CLONE_GENERATIONS if self._last_op == "egress clone" else 1
        return [(port, self._witness, len(HOSTS))] * rounds

    def steps(self):
        yield self._write(
            "INSERT",
            [
                finsy.P4MulticastGroupEntry(1, replicas=[(host.port, 1) for host in HOSTS]),
                finsy.P4MulticastGroupEntry(2, replicas=[(2, 7), (2, 8), (2, 9), (3, 7)]),
                finsy.P4MulticastGroupEntry(3, replicas=[(2, n) for n in range(MANY_REPLICAS)]),
                finsy.P4CloneSessionEntry(1, replicas=[(3, 5)]),
                finsy.P4CloneSessionEntry(2, replicas=[(1, 5), (4, 6)]),
            ],
        )
        for _ in range((self.packets - TIMED_PACKETS) // PACKETS_PER_CHANGE):
            yield from self._round()
        meter = finsy.P4MeterEntry("by_packets", index=REFILLING_METER, config=REFILLING_RATES)
        yield self._write("MODIFY", [meter])
        for _ in range(TIMED_PACKETS):
            time.sleep(0.001)  # On a fast machine too, the meter has time to refill.
            yield self._packet("times")

    def _round(self):
        ranges = list(self._ranges())
        installed = [*self._prefixes(), *self._patterns(), *ranges]
        yield self._write("INSERT", installed)
        yield self._write("MODIFY", self._meters())
        yield from self._mixed_packets(PACKETS_PER_CHANGE // 2)
        yield self._write("MODIFY", self._changes(ranges))
        yield from self._mixed_packets(PACKETS_PER_CHANGE // 2)
        yield from self._readings(ranges)
        yield self._write("DELETE", installed)

    def _mixed_packets(self, count):
        ops = (*OPS[:-1], "tables", "tables", "arithmetic", "ranges", "ranges")
        for _ in range(count):
            yield self._packet(self._random.choice(ops))

    def _readings(self, ranges):
        any_rates = finsy.P4MeterConfig(cir=0, cburst=0, pir=0, pburst=0)
        for wanted in (
            finsy.P4TableEntry(
                "ranges", counter_data=finsy.P4CounterData(), meter_config=any_rates
            ),
            finsy.P4DirectCounterEntry("hits"),
            finsy.P4DirectCounterEntry("prefix_hits"),
            finsy.P4DirectMeterEntry(table_entry=finsy.P4TableEntry("ranges")),
            finsy.P4DirectMeterEntry(table_entry=_key_of(ranges[0])),
            finsy.P4MeterEntry(),
        ):
            yield Reading(wanted.encode(self._schema))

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

    def _ranges(self):
        for priority in range(1, 9):
            match = {"b": self._range(13), "y": self._range(64)}
            if self._random.random() < 0.3:
                match["a"] = (self._bits(1), 1)
            yield finsy.P4TableEntry(
                "ranges",
                match=finsy.P4TableMatch(match),
                action=finsy.P4TableAction("police", c=priority),
                priority=priority,
                meter_config=self._rates(200),
                counter_data=self._random.choice((None, self._count())),
            )

    def _range(self, bits):
        """Never from 0: BMv2 takes 0 to 255 for all values, and reads those back as a match."""
        return tuple(sorted(max(1, self._bits(bits)) for _ in range(2)))

    def _rates(self, most):
        """Buckets that never refill give the same colours at any speed."""
        committed, peak = self._random.randint(1, most), self._random.randint(most, 2 * most)
        return finsy.P4MeterConfig(cir=0, cburst=committed, pir=0, pburst=peak)

    def _count(self):
        return finsy.P4CounterData(packet_count=self._bits(8), byte_count=self._bits(32))

    def _meters(self):
        for name, most in ("by_packets", 3), ("by_bytes", 150):
            for index in range(3):
                config = self._rates(most) if self._random.random() < 0.8 else None
                yield finsy.P4MeterEntry(name, index=index, config=config)

    def _changes(self, ranges):
        """To the entries that most packets hit."""
        reset, metered, counted, rewritten = map(_key_of, self._random.sample(ranges[-5:], 4))
        rewritten.action = finsy.P4TableAction("police", c=99)
        rewritten.meter_config = self._rates(200)
        return [
            finsy.P4DirectMeterEntry(table_entry=reset),
            finsy.P4DirectMeterEntry(table_entry=metered, config=self._rates(200)),
            finsy.P4DirectCounterEntry(table_entry=counted, data=self._count()),
            rewritten,
        ]

    def _bits(self, count):
        """Often the smallest or largest value, where arithmetic goes wrong."""
        return self._random.choice((0, 2**count - 1, *[self._random.getrandbits(count)] * 4))

    def _packet(self, op):
        self._last_op = op
        c = self._bits(8)
        checksum = self._random.choice((0xFFFF - (c << 8), 1))
        fields = (self._random.getrandbits(16), c, self._bits(32), self._bits(64), checksum)
        rest = self._bits(128).to_bytes(16) + b"\x55" + self._bits(128).to_bytes(16) + b"tail!"
        frame = ETHERNET + TEST_HEADER.pack(OPS.index(op), *fields) + rest
        if op not in VARYING_OPS and self._random.random() < 0.1:
            # BMv2 looks ahead without checking the length, so leave it something to look at.
            frame = frame[: self._random.choice((20, *range(34, len(frame))))]
        any_order = op in ("multicast", "egress clone")
        return Packet(self._random.choice(HOSTS).port, frame, op, any_order)


def _key_of(entry):
    return finsy.P4TableEntry(entry.table_id, match=entry.match, priority=entry.priority)
