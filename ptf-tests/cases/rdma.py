"""Conversion to and from RoCEv2. Scapy computes the ICRC of every expected frame."""

import random
import struct

from rig import entries, hosts, wire
from rig.case import TriageCase
from rig.hosts import (
    ANN,
    BOB,
    LEFT,
    RIGHT,
    SEND_ONLY,
    SERVER,
    SWITCH,
    WRITE_ONLY,
    some_requests,
)
from rig.wire import MAX_ARGUMENT_BYTES, MEDIUM, STRIDES, BatchHeader, Cause, Kind
from txtriage_base.protocol import SWITCH_QUEUE_PAIR

QUEUE_PAIR = 0x123456
REMOTE_KEY = 0xFEEDC0DE
RING_ADDRESS = 0x7F00_FFFF_F000  # The ring crosses a multiple of 2^32.
RING_SLOTS = 4
RING_SLOT_BYTES = 2048
PAYLOAD_OFFSET = 54


class Peer:
    """The server's end of the queue pair. The switch's registers outlast a test, so it learns the
    first sequence number and ring slot, and then expects each to follow the one before."""

    def __init__(self, case, path_mtu=4096, sends=1):
        self.case = case
        self.sequence = None
        self.ring_slot = None
        case.tables.add(
            entries.queue_pair(
                queue_pair=QUEUE_PAIR,
                remote_key=REMOTE_KEY,
                ring_address=RING_ADDRESS,
                ring_mask=RING_SLOTS - 1,
                path_mtu=path_mtu,
                sends=sends,
            )
        )

    def expect_request(self, request):
        self._check(self.case.receive(SERVER), SEND_ONLY, request.payload[:-4])

    def expect_batch(self, items, cause, size_class=wire.SMALL):
        received = self.case.receive(SERVER)
        token = BatchHeader(received[PAYLOAD_OFFSET + 4 :]).token
        batch = wire.batched(Kind.BATCH, items, size_class, cause=cause, token=token)
        self._check(received, SEND_ONLY, batch)
        return token

    def expect_write(self, request):
        """Return the entry that stands for the request in its queue."""
        received = self.case.receive(SERVER)
        if self.ring_slot is None:
            [address] = struct.unpack_from("!Q", received, PAYLOAD_OFFSET)
            self.ring_slot = (address - RING_ADDRESS) // RING_SLOT_BYTES - 1
        self.ring_slot = (self.ring_slot + 1) % RING_SLOTS
        written = request.payload[:-4]
        address = RING_ADDRESS + self.ring_slot * RING_SLOT_BYTES
        reth = struct.pack("!QII", address, REMOTE_KEY, len(written))
        self._check(received, WRITE_ONLY, reth + written)
        return request.staged_entry(self.ring_slot)

    def _check(self, received, opcode, payload):
        if self.sequence is None:
            self.sequence = int.from_bytes(received[PAYLOAD_OFFSET - 3 : PAYLOAD_OFFSET])
        fields = {"opcode": opcode, "dqpn": QUEUE_PAIR, "psn": self.sequence}
        expected = SWITCH.roce_to(SERVER, payload, hosts.source_port(0), **fields)
        self.case.assert_frame(received, expected)
        self.sequence = (self.sequence + 1) % 2**24


def send_to_switch(case, payload):
    fields = {"opcode": SEND_ONLY, "dqpn": SWITCH_QUEUE_PAIR}
    case.send(SERVER, SERVER.roce_to(SWITCH, payload, 49152, **fields))


class SendHasAValidIcrcAtEveryLength(TriageCase):
    def runTest(self):
        peer, chance = Peer(self), random.Random(2)
        for length in range(MAX_ARGUMENT_BYTES + 1):
            request = ANN.request(chance.randbytes(length))
            self.post(LEFT, request.frame)
            peer.expect_request(request)


class WriteHasAValidIcrcAtEveryLength(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=1), entries.rule())
        peer, chance = Peer(self), random.Random(3)
        for length in range(5, MAX_ARGUMENT_BYTES + 1):
            request = ANN.request(chance.randbytes(length))
            self.post(LEFT, request.frame)
            peer.expect_batch([peer.expect_write(request)], Cause.FULL)


class BatchHasAValidIcrcAtEverySize(TriageCase):
    def runTest(self):
        peer, chance = Peer(self), random.Random(4)
        for size_class, largest in enumerate(self.limits.batch_sizes):
            # A batch that exceeds the path MTU, with its 12 bytes of headers, stays on UDP.
            fitting = (4096 - 12) // STRIDES[size_class]
            for batch_size in range(1, min(largest, fitting) + 1):
                queue = entries.queue(batch_size=batch_size, size_class=size_class)
                self.tables.add(queue, entries.rule())
                # The shortest request ends the batch, which makes the packet grow the most.
                lengths = [STRIDES[size_class] - 8] * (batch_size - 1) + [0]
                requests = [ANN.request(chance.randbytes(length)) for length in lengths]
                self.send(LEFT, *(request.frame for request in requests))
                peer.expect_batch([request.entry for request in requests], Cause.FULL, size_class)


class WideBatchHasAValidIcrcAndMayHoldAStagedEntry(TriageCase):
    def runTest(self):
        size_class = wire.WIDE_CLASSES[0]
        self.needs_batches(2, size_class)
        self.tables.add(entries.queue(batch_size=2, size_class=size_class), entries.rule())
        peer, chance = Peer(self), random.Random(5)
        fits, exceeds = ANN.request(chance.randbytes(244)), BOB.request(chance.randbytes(245))
        self.submit(fits, exceeds)
        staged = struct.pack("!HH", len(exceeds.arguments), 0) + peer.expect_write(exceeds)
        peer.expect_batch([fits.entry_in(size_class), staged], Cause.FULL, size_class)


class StagedAndInlineEntriesShareABatch(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=8), entries.rule())
        peer = Peer(self)
        short, long = BOB.request(), ANN.request(bytes(range(100)))
        with self.counting("ways", inline=1, staged=1):
            self.submit(long, short)
        self.tick(2)
        peer.expect_batch([peer.expect_write(long), short.entry], Cause.TICKED)


class StagingAloneLeavesBatchesOnUdp(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=1), entries.rule())
        peer = Peer(self, sends=0)
        request = ANN.request(bytes(range(100)))
        self.submit(request)
        staged = peer.expect_write(request)
        received = self.receive(SERVER)
        token = BatchHeader(received[46:]).token
        batch = wire.batched(Kind.BATCH, [staged], cause=Cause.FULL, token=token)
        self.assert_frame(received, hosts.steered(batch))


class WhatExceedsThePathMtuStaysOnUdp(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=1), entries.rule())
        peer = Peer(self, path_mtu=1024)
        fits, exceeds = ANN.request(bytes(996)), ANN.request(bytes(997))
        self.submit(fits, exceeds)
        peer.expect_batch([peer.expect_write(fits)], Cause.FULL)
        self.expect(SERVER, hosts.steered(exceeds.payload))


class ServersSendsComeBackAsUdp(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=4, window=1), entries.rule())
        peer = Peer(self)
        first, held = some_requests(2)
        self.submit(first, held)
        token = peer.expect_batch([first.entry], Cause.IDLE)

        results = {ANN: ANN.result(b"ann"), BOB: BOB.result(b"bob")}
        fields = {"flags": wire.RELEASES, "token": token}
        send_to_switch(self, wire.batched(Kind.RESPONSES, results.values(), MEDIUM, **fields))
        for client, result in results.items():
            self.expect(client.host, client.delivery(wire.single_result(result, MEDIUM)))
        peer.expect_batch([held.entry], Cause.RELEASED)

        for length in range(200, 204):
            part = wire.fragment(bytes(range(length)), total_bytes=length, **BOB.identity)
            send_to_switch(self, part)
            self.expect(RIGHT, BOB.delivery(part))


class ClientCannotWriteIntoTheRing(TriageCase):
    def runTest(self):
        Peer(self)
        write = struct.pack("!QII", RING_ADDRESS, REMOTE_KEY, 4) + b"evil"
        fields = {"opcode": WRITE_ONLY, "dqpn": QUEUE_PAIR}
        frames = [sender.roce_to(SERVER, write, 49152, **fields) for sender in (LEFT, SWITCH)]
        with self.counting("drops", forged=2):
            self.send(LEFT, *frames)


class RingKeyReachesNoClientEvenIfTheServersAddressIsUnknown(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=1), entries.rule())
        self.tables.remove(
            {
                key
                for key, action in self.tables.contents.items()
                if key.table == "forwarding" and action.parameters["port"] == SERVER.port
            }
        )
        peer = Peer(self)
        request = ANN.request(bytes(100))
        self.submit(request)
        peer.expect_batch([peer.expect_write(request)], Cause.FULL)


class OtherHostsRdmaPassesUntouched(TriageCase):
    def runTest(self):
        Peer(self)
        for opcode, queue_pair in ((4, 17), (WRITE_ONLY, QUEUE_PAIR), (SEND_ONLY, 17)):
            frame = LEFT.roce_to(RIGHT, bytes(range(50)), 49152, opcode=opcode, dqpn=queue_pair)
            self.send(LEFT, frame)
            self.expect(RIGHT, frame)
