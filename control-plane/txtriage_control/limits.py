"""What each target can hold, and how long a batch and a tick may therefore be."""

from dataclasses import dataclass, fields, replace
from datetime import timedelta

from txtriage_base import protocol
from txtriage_control.model.switch import Switch


@dataclass(frozen=True)
class Limits:
    """Of every number here, less is stricter."""

    name: str
    batch_sizes: tuple[int, ...]  # For each size class that the target can store.
    queues: int
    rules: int
    clients: int
    workers: int
    max_results: int  # In one packet of responses.
    max_result_class: int
    sorts: bool

    def held_to(self, other: "Limits") -> "Limits":
        stricter = {
            field.name: min(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        }
        stricter["name"] = f"{self.name} held to the limits of {other.name}"
        stricter["batch_sizes"] = tuple(map(min, self.batch_sizes, other.batch_sizes))
        return Limits(**stricter)


# p4src/v1model/limits.p4
EMBEDDED = Limits(
    name="the embedded switch",
    batch_sizes=(protocol.MAX_BATCH,) * len(protocol.STRIDES),
    queues=2048,
    rules=8192,
    clients=16384,
    workers=protocol.MAX_WORKERS,
    max_results=protocol.MAX_BATCH,
    max_result_class=2,
    sorts=True,
)

# BMv2 aborts if a packet grows by more than this. The worst case is the shortest request turning
# into a full batch over RoCE.
BMV2_GROWTH_BYTES = 512
_BMV2_ENTRY_ROOM = (
    BMV2_GROWTH_BYTES
    + (protocol.REQUEST_HEAD_BYTES + protocol.STRIDES[0])
    - (protocol.BATCH_HEAD_BYTES + protocol.ROCE_BYTES)
)
BMV2 = replace(
    EMBEDDED,
    name="BMv2",
    batch_sizes=tuple(min(_BMV2_ENTRY_ROOM // s, protocol.MAX_BATCH) for s in protocol.STRIDES),
)

# p4src/tna/limits.p4
TOFINO = replace(EMBEDDED, name="Tofino 1", batch_sizes=(13, 5), sorts=False)
TOFINO2 = replace(TOFINO, name="Tofino 2", batch_sizes=(17, 7))

_BY_TARGET = {"embedded": EMBEDDED, "bmv2": BMV2, "tofino": TOFINO, "tofino2": TOFINO2}


def limits_of(switch: Switch) -> Limits:
    own = _BY_TARGET[switch.target]
    if switch.limits in (None, switch.target):
        return own
    return own.held_to(_BY_TARGET[switch.limits])


def tick_interval(switch: Switch, queues: int) -> timedelta:
    """A tick makes one pass through the pipeline for each queue.

    The default keeps that under a tenth of a software switch's time. It must also outlast a
    batch's round trip, or ticks drain queues that were about to fill.
    """
    if switch.tick:
        return switch.tick
    shortest_us, per_queue_us = {"embedded": (1000, 5), "bmv2": (20_000, 4000)}.get(
        switch.target, (1000, 0)
    )
    return timedelta(microseconds=max(shortest_us, per_queue_us * queues))
