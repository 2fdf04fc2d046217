"""Adaptive batching: a request waits only while the server is busy with its queue."""

from rig import entries, wire
from rig.case import TriageCase
from rig.hosts import ANN, some_requests
from rig.wire import Cause, Kind


def occupy(case):
    """Send one request through an idle queue. Return the token of its batch."""
    request = ANN.request()
    case.submit(request)
    return case.expect_batch([request], Cause.IDLE)


def start(case, window=1, batch_size=4):
    case.tables.add(entries.queue(batch_size=batch_size, window=window), entries.rule())
    return occupy(case)


class RequestToAnIdleQueueLeavesAtOnce(TriageCase):
    def runTest(self):
        with self.counting("drains", idle=2):
            self.release(start(self))
            occupy(self)


class ReleaseDrainsWhatArrivedMeanwhile(TriageCase):
    def runTest(self):
        token = start(self)
        requests = some_requests(3)
        self.submit(*requests)
        self.expect_nothing()
        with self.counting("drains", released=1):
            self.release(token)
            self.expect_batch(requests, Cause.RELEASED)


class FullQueueDoesNotWaitForARelease(TriageCase):
    def runTest(self):
        start(self)
        requests = some_requests(4)
        self.submit(*requests)
        self.expect_batch(requests, Cause.FULL)


class OldRepeatedOrFutureTokenReleasesNothing(TriageCase):
    def runTest(self):
        old = start(self)
        full, held = some_requests(4), some_requests(2)
        self.submit(*full, held[0])
        newest = self.expect_batch(full, Cause.FULL)
        for token in (old, old, newest + 1, newest + 2**31):
            self.release(token % 2**32)
        self.expect_nothing()
        self.release(newest)
        self.expect_batch(held[:1], Cause.RELEASED)
        self.submit(held[1])
        self.release(newest)


class AfterALostReleaseNothingWaitsMoreThanTwoTicks(TriageCase):
    def runTest(self):
        start(self, batch_size=8)
        for _ in range(2):
            requests = some_requests(2)
            for request in requests:
                self.submit(request)
                self.tick()
            self.expect_batch(requests, Cause.TICKED)
        self.tick(2)
        occupy(self)


class WindowLetsSeveralBatchesBeOut(TriageCase):
    def runTest(self):
        first = start(self, window=2)
        occupy(self)
        held = some_requests(2)
        self.submit(*held)
        self.expect_nothing()
        self.release(first)
        self.expect_batch(held, Cause.RELEASED)


class WindowNarrowsWhileBatchesAreLarge(TriageCase):
    def runTest(self):
        if not self.switch.narrows_allowance:
            self.skipTest(f"the allowance of {self.limits.name} does not narrow")
        start(self, window=2, batch_size=5)
        occupy(self)
        *full, held = some_requests(6)
        self.submit(*full, held)
        newest = self.expect_batch(full, Cause.FULL)
        self.release(newest - 1)
        self.expect_nothing()
        self.release(newest)
        self.expect_batch([held], Cause.RELEASED)
        occupy(self)


def share_a_worker(case, window=1, batch_size=4):
    """Give each of three partitions a queue, and return the token of a batch from the first."""
    case.needs(case.switch.has_allowance_for_each_worker, "allowance for each worker")
    for number in range(3):
        queue = entries.queue(number, batch_size=batch_size, window=window)
        case.tables.add(queue, entries.rule(number, queue=number))
    case.tick()  # Each queue notes this worker's count of releases.
    return occupy(case)


class QueuesOfABusyWorkerLeaveInTurnOldestFirst(TriageCase):
    def runTest(self):
        token = share_a_worker(self)
        held = {number: some_requests(2, partition=number) for number in (2, 1, 0)}
        self.submit(*(requests[turn] for turn in range(2) for requests in held.values()))
        for number, requests in held.items():
            self.expect_nothing()
            self.release(token, queue=(number + 1) % 3)
            token = self.expect_batch(requests, Cause.RELEASED, queue=number)


class EachWorkerHasItsOwnAllowance(TriageCase):
    def runTest(self):
        share_a_worker(self)
        self.tables.add(entries.queue(1, batch_size=4, window=1, worker=1))
        request = ANN.request(partition=1)
        self.submit(request)
        self.expect_batch([request], Cause.IDLE, queue=1, worker=1)


class FullBatchesDoNotStarveAQueueThatWaits(TriageCase):
    def runTest(self):
        token = share_a_worker(self)
        rare, full = [some_requests(1, partition=number) for number in (1, 2)], some_requests(4)
        self.submit(*rare[0], *rare[1], *full)
        newest = self.expect_batch(full, Cause.FULL)
        self.release(token)
        self.expect_batch(rare[0], Cause.RELEASED, queue=1)
        self.release(newest)  # The worker is still busy, and nothing more has overtaken the line.


class QueueThatFillsGivesUpItsPlaceInLine(TriageCase):
    def runTest(self):
        share_a_worker(self)
        full, [waiting], [late] = (
            some_requests(n, partition=p) for n, p in ((4, 1), (1, 2), (1, 1))
        )
        self.submit(full[0], waiting, *full[1:], late)
        self.release(self.expect_batch(full, Cause.FULL, queue=1), queue=1)
        self.release(self.expect_batch([waiting], Cause.RELEASED, queue=2), queue=2)
        self.expect_batch([late], Cause.RELEASED, queue=1)


class TicksLeaveTheLineAloneWhileReleasesCome(TriageCase):
    def runTest(self):
        token = share_a_worker(self)
        first, second = ANN.request(partition=1), ANN.request(partition=2)
        self.submit(first, second)
        self.release(token)
        self.expect_batch([first], Cause.RELEASED, queue=1)
        self.tick()
        self.expect_nothing()
        self.tick()
        self.expect_batch([second], Cause.TICKED, queue=2)


class SlowWorkerDoesNotHaveAllItsQueuesTickedOut(TriageCase):
    def runTest(self):
        slow = share_a_worker(self)
        first, second = ANN.request(partition=1), ANN.request(partition=2)
        self.submit(first, second)
        self.tick()
        token = self.expect_batch([first], Cause.TICKED, queue=1)
        self.release(slow)  # It was given up on, but shows that the worker is running.
        self.tick()
        self.expect_nothing()
        self.release(token, queue=1)
        self.expect_batch([second], Cause.RELEASED, queue=2)


class LaterReleaseMakesUpForALostOne(TriageCase):
    def runTest(self):
        share_a_worker(self, window=2)
        request = ANN.request(partition=1)
        self.submit(request)
        self.release(self.expect_batch([request], Cause.IDLE, queue=1), queue=1)
        for _ in range(2):
            occupy(self)


class ResponsesReleaseOnlyWhenFlagged(TriageCase):
    def runTest(self):
        token = start(self)
        held = some_requests(2)
        self.submit(*held)
        for flags in (0, wire.RELEASES):
            self.expect_nothing()
            result = ANN.result(b"done")
            self.tell_switch(
                wire.batched(Kind.RESPONSES, [result], wire.MEDIUM, flags=flags, token=token)
            )
            self.expect(ANN.host, ANN.delivery(wire.single_result(result, wire.MEDIUM)))
        self.expect_batch(held, Cause.RELEASED)


class ReleaseDoesNotDrainAFixedQueue(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=2), entries.rule())
        requests = some_requests(3)
        self.submit(*requests)
        self.release(self.expect_batch(requests[:2], Cause.FULL))
