"""Fills reordering.p4: each request's queue and priority, and each queue's policy."""

from txtriage_control.planning import Plan
from txtriage_control.tables.entries import PREFIX_LENGTH, Action, Entries, Key


def entries(plan: Plan) -> Entries:
    for number, queue in enumerate(plan.queues):
        yield (
            Key.of("queues", queue=number),
            Action.of(
                "configure",
                worker=queue.worker,
                batch_size=queue.batch_size,
                size_class=queue.size_class,
                window=queue.window,
                sorted=int(queue.sorted),
            ),
        )
    for number, wide in plan.wide_queues.items():
        yield Key.of("wideQueues", queue=number), Action.of("widen", wide_queue=wide)
    for network, number in plan.networks.numbers.items():
        prefix = {"address": int(network.network_address), PREFIX_LENGTH: network.prefixlen}
        yield Key.of("networks", **prefix), Action.of("place", number=number)
    for route in plan.routes:
        # Entries overlap only where one names an affinity and the other stands for the rest.
        rank = 1 if route.requests.affinity is None else 2
        yield (
            Key.of("batches", rank, **route.requests._asdict()),
            Action.of("enqueue", queue=route.queue, priority=route.priority),
        )
