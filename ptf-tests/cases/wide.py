"""The wide size classes: long arguments in batches, and long results among responses."""

import random
from itertools import cycle

from rig import entries, hosts, wire
from rig.case import TriageCase
from rig.hosts import ANN, BOB, LEFT, SERVER, SWITCH, some_requests
from rig.wire import LARGE, MAX_ARGUMENT_BYTES, STRIDES, WIDE_CLASSES, Cause, Kind
from txtriage_base.protocol import FRAGMENT_BYTES, argument_room

NARROWEST = WIDE_CLASSES[0]
FRAGMENT_HEAD_BYTES = 20
RESPONSES_ROOM = 9000 - 40


def stored_classes(case):
    case.needs_batches(2, NARROWEST)
    return {c: largest for c in WIDE_CLASSES if (largest := case.limits.largest_batch(c))}


def needs_wide_results(case):
    case.needs(case.limits.max_result_class >= WIDE_CLASSES[-1], "wide results")


class ArgumentsOfEveryLengthComeOutWholeAndPaddedWithZeros(TriageCase):
    """The longest come first, so that the slots are full of them."""

    def runTest(self):
        size_class, chance = max(stored_classes(self)), random.Random(1)
        self.tables.add(entries.queue(batch_size=1, size_class=size_class), entries.rule())
        for length in range(min(argument_room(size_class), MAX_ARGUMENT_BYTES), -1, -3):
            request = ANN.request(chance.randbytes(length))
            self.post(LEFT, request.frame)
            self.expect_batch([request], Cause.FULL, size_class)


class EveryClassFillsItsLargestBatchInOrderOfPriority(TriageCase):
    def runTest(self):
        chance = random.Random(2)
        for size_class, largest in stored_classes(self).items():
            queue = entries.queue(batch_size=largest, size_class=size_class, sorts=True)
            self.tables.add(queue, entries.rule())
            # The shortest request ends the batch, which makes the packet grow the most.
            lengths = [min(argument_room(size_class), MAX_ARGUMENT_BYTES)] * (largest - 1) + [0]
            requests = [
                ANN.request(chance.randbytes(length), priority=chance.randrange(3))
                for length in lengths
            ]
            self.send(LEFT, *(request.frame for request in requests))
            requests.sort(key=lambda request: -request.fields["priority"])
            self.expect_batch(requests, Cause.FULL, size_class)


class QueueLeavesItsOversizeRequestsToItsWideQueue(TriageCase):
    def runTest(self):
        self.needs_batches(2, NARROWEST)
        self.tables.add(
            entries.queue(0, batch_size=2, size_class=LARGE),
            entries.queue(1, batch_size=2, size_class=NARROWEST),
            entries.wide_queue(1, of=0),
            entries.rule(),
        )
        room = argument_room(NARROWEST)
        short, [too_long] = some_requests(2, 120), some_requests(1, room + 1)
        long = [*some_requests(1, 121), *some_requests(1, room)]
        with self.counting("ways", inline=4, direct=1):
            self.submit(short[0], long[0], too_long, short[1])
            self.expect(SERVER, hosts.steered(too_long.payload))
            self.expect_batch(short, Cause.FULL, LARGE)
            self.submit(long[1])
            self.expect_batch(long, Cause.FULL, NARROWEST, queue=1)


class TickDrainsWideEntriesInTheClassThatTheyWereStoredIn(TriageCase):
    def runTest(self):
        self.needs_batches(2, NARROWEST)
        self.tables.add(entries.queue(batch_size=2, size_class=NARROWEST), entries.rule())
        held = some_requests(1, 200)
        self.submit(*held)
        self.tables.add(entries.queue(batch_size=2))
        self.tick(2)
        self.expect_batch(held, Cause.TICKED, NARROWEST)


class EachWideResultBecomesTheFragmentThatTheServerWouldSend(TriageCase):
    def runTest(self):
        needs_wide_results(self)
        chance = random.Random(3)
        for size_class in WIDE_CLASSES:
            longest = min(STRIDES[size_class] - FRAGMENT_HEAD_BYTES, FRAGMENT_BYTES)
            count = min(RESPONSES_ROOM // STRIDES[size_class], self.limits.max_results)
            lengths = [117, longest, *(chance.randint(117, longest) for _ in range(count - 2))]
            values = list(zip(cycle((ANN, BOB)), map(chance.randbytes, lengths)))
            items = [wire.wide_result(value, **client.identity) for client, value in values]
            self.post(
                SERVER, SERVER.udp_to(SWITCH, wire.batched(Kind.RESPONSES, items, size_class))
            )
            for client in (ANN, BOB):
                alone = [
                    wire.fragment(value, total_bytes=len(value), **client.identity)
                    for owner, value in values
                    if owner == client
                ]
                self.expect_in_any_order(client.host, list(map(client.delivery, alone)))


class WideResponsesThatDoNotAddUpReachNobody(TriageCase):
    def runTest(self):
        needs_wide_results(self)
        sound, widest = ANN.wide_result(bytes(117)), WIDE_CLASSES[-1]
        beyond_stride = wire.wide_result(bytes(117), total_bytes=237, **ANN.identity)
        payloads = [
            wire.batched(Kind.RESPONSES, [beyond_stride, sound], NARROWEST),
            wire.batched(Kind.RESPONSES, [ANN.wide_result(bytes(FRAGMENT_BYTES + 1))], widest),
            wire.batched(Kind.RESPONSES, [sound], NARROWEST, count=2),
            wire.batched(Kind.RESPONSES, size_class=widest + 1, count=1) + sound.ljust(1664),
        ]
        with self.counting("drops", malformed=len(payloads)):
            self.send(SERVER, *(SERVER.udp_to(SWITCH, payload) for payload in payloads))
