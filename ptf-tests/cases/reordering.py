"""Reordering: the choice of queue, and the priority sort within one."""

import random

from rig import entries
from rig.case import TriageCase
from rig.hosts import ANN, BOB
from rig.wire import SMALL, Cause


def needs_sorting(case):
    if not case.limits.sorts:
        case.skipTest(f"{case.limits.name} does not sort")


def by_priority(requests):
    return sorted(requests, key=lambda request: -request.fields["priority"])


class TypeAndAffinityChooseTheQueue(TriageCase):
    def runTest(self):
        self.tables.add(
            *(entries.queue(number, batch_size=2) for number in range(3)),
            entries.rule(7, queue=0),
            entries.rule(7, type=1, queue=1),
            entries.rule(7, type=2, queue=1),
            entries.rule(7, type=1, affinity=9, queue=2),
        )
        kinds = [(0, 9), (1, 0), (1, 9), (3, 0), (2, 9), (1, 9)]
        requests = [ANN.request(partition=7, type=t, affinity=a) for t, a in kinds]
        self.submit(*requests)
        for number in range(3):
            self.expect_batch(requests[number::3], Cause.FULL, queue=number)


class ClientsNetworkChoosesQueueAndPriority(TriageCase):
    def runTest(self):
        self.needs(self.limits.networks, "rules for networks")
        self.tables.add(
            *(entries.queue(number, batch_size=2, sorts=True) for number in range(2)),
            entries.client_network("10.0.0.0/24", 1),
            entries.client_network(f"{BOB.host.ip}/32", 2),
            entries.rule(network=1),
            entries.rule(network=2, priority=1),
            entries.rule(network=2, type=1, queue=1),
        )
        anns, bobs, others = ANN.request(type=1), BOB.request(), [BOB.request(type=1) for _ in "ab"]
        self.submit(anns, *others, bobs)
        self.expect_batch(others, Cause.FULL, queue=1)
        self.expect_batch([bobs, anns], Cause.FULL)


class SharedPartitionHasAQueueForEachWorker(TriageCase):
    def runTest(self):
        for worker in (0, 1):
            queue = entries.queue(worker, batch_size=2, worker=worker)
            self.tables.add(queue, entries.rule(worker=worker, queue=worker))
        requests = [BOB.request(worker=number % 2) for number in range(4)]
        self.submit(*requests)
        for worker in (0, 1):
            self.expect_batch(requests[worker::2], Cause.FULL, queue=worker, worker=worker)


class BatchIsTheStablePrioritySortOfItsInput(TriageCase):
    """Each round finds in the slots the entries and priorities of the rounds before."""

    def runTest(self):
        needs_sorting(self)
        chance = random.Random(1)
        for size_class, largest in enumerate(self.limits.batch_sizes):
            queue = entries.queue(batch_size=largest, size_class=size_class, sorts=True)
            self.tables.add(queue, entries.rule())
            for count in (largest, largest - 1, 2, largest, largest // 2, largest):
                priorities = chance.choices((0, 1, 2, 200, 255), k=count)
                requests = [ANN.request(chance.randbytes(4), priority=p) for p in priorities]
                self.send(ANN.host, *(request.frame for request in requests))
                if count < largest:
                    self.tick(2)
                cause = Cause.FULL if count == largest else Cause.TICKED
                self.expect_batch(by_priority(requests), cause, size_class)


class PolicyAndClientPrioritiesAddWithoutWrapping(TriageCase):
    def runTest(self):
        needs_sorting(self)
        self.tables.add(
            entries.queue(batch_size=3, sorts=True),
            entries.rule(priority=10),
            entries.rule(type=1, priority=200),
        )
        requests = [
            ANN.request(priority=100),
            ANN.request(type=1),
            ANN.request(type=1, priority=99),
        ]
        self.submit(*requests)
        self.expect_batch(requests[::-1], Cause.FULL, SMALL)


class UnsortedQueueIgnoresPriorities(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=3), entries.rule())
        requests = [ANN.request(priority=priority) for priority in (1, 2, 3)]
        self.submit(*requests)
        self.expect_batch(requests, Cause.FULL)
