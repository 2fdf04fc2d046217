"""Gives a queue its size class and batch size, within the target's limits and the link's."""

from collections.abc import Collection
from dataclasses import dataclass

from txtriage_base import protocol
from txtriage_control.assignment import QueueName
from txtriage_control.limits import limits_of
from txtriage_control.model.announcement import Announcement
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.settings import SettingError, Where

ROCE_PATH_MTUS = (256, 512, 1024, 2048, 4096)

# What Linux sets aside for the headers of RoCE when it derives a path MTU from an interface's.
ROCE_HEADROOM_BYTES = 96

SMALLEST_USEFUL_BATCH = 2


@dataclass(frozen=True)
class Sizes:
    size_class: int
    batch_size: int


def size_queue(
    queue: QueueName,
    types: Collection[int],
    rule_numbers: Collection[int],
    deployment: Deployment,
    server: Announcement,
) -> Sizes:
    """`types` are those that the queue holds, and `rule_numbers` the rules that put them there."""
    limits = limits_of(deployment.switch)

    entry_bytes, where = _stated("entry_bytes", queue, rule_numbers, deployment)
    if entry_bytes is not None:
        size_class = next(c for c, stride in protocol.ALL_STRIDES.items() if stride == entry_bytes)
        _check_class(size_class, queue.worker, deployment, server, where)
    elif deployment.policy.rdma != "off":
        size_class = 0
    else:
        longest = max(server.types[number].argument_bytes for number in types)
        widest = min(len(limits.batch_sizes) - 1, server.max_entry_class)
        size_class = min(protocol.size_class_of(longest), widest)

    largest, bound = _largest_batch(size_class, queue.worker, deployment, server)
    batch_size, where = _stated("batch_size", queue, rule_numbers, deployment)
    if batch_size is not None and batch_size > largest:
        raise SettingError(
            f"a batch of {batch_size} entries of {protocol.ALL_STRIDES[size_class]} bytes (queue "
            f"`{queue.name}`) is too large for {bound}. The largest legal batch is {largest}.",
            *where,
        )
    return Sizes(size_class, batch_size or largest)


def size_wide_queue(
    queue: QueueName,
    types: Collection[int],
    rule_numbers: Collection[int],
    deployment: Deployment,
    server: Announcement,
) -> Sizes | None:
    """The sizes of a second queue for the requests that no narrow class holds, if it pays.

    Widening the queue itself would cut the batches of its short requests to a few entries.
    """
    longest = max(server.types[number].argument_bytes for number in types)
    entry_bytes, _ = _stated("entry_bytes", queue, rule_numbers, deployment)
    is_oversize = longest > protocol.argument_room(protocol.LARGE_CLASS)
    if not is_oversize or entry_bytes is not None or deployment.policy.rdma != "off":
        return None
    batch_size, _ = _stated("batch_size", queue, rule_numbers, deployment)
    sizes = None
    for size_class in protocol.WIDE_STRIDES:
        largest, _ = _largest_batch(size_class, queue.worker, deployment, server)
        if largest < SMALLEST_USEFUL_BATCH:
            break
        sizes = Sizes(size_class, min(batch_size or largest, largest))
        if protocol.argument_room(size_class) >= longest:
            break
    return sizes


def _check_class(
    size_class: int, worker: int, deployment: Deployment, server: Announcement, where: Where
) -> None:
    largest, bound = _largest_batch(size_class, worker, deployment, server)
    if largest == 0:
        legal = [
            stride
            for other, stride in protocol.ALL_STRIDES.items()
            if _largest_batch(other, worker, deployment, server)[0] > 0
        ]
        raise SettingError(f"{bound} allows entries of at most {max(legal)} bytes.", *where)


def _stated(
    key: str, queue: QueueName, rule_numbers: Collection[int], deployment: Deployment
) -> tuple[int | None, Where]:
    """The value that the queue's rules agree on, or else the policy's, and where it stands."""
    stated = [
        (value, ("policy", "rules", number, key))
        for number, rule in enumerate(deployment.policy.rules)
        if number in rule_numbers and (value := getattr(rule, key)) is not None
    ]
    for value, where in stated:
        if value != stated[0][0]:
            cause = f"an earlier rule gives the queue `{queue.name}` {stated[0][0]}, not {value}."
            raise SettingError(cause, *where)
    return stated[0] if stated else (getattr(deployment.policy, key), ("policy", key))


def _largest_batch(
    size_class: int, worker: int, deployment: Deployment, server: Announcement
) -> tuple[int, str]:
    """The number of entries, which is 0 if not even one is legal, and what bounds it."""
    limits, stride = limits_of(deployment.switch), protocol.ALL_STRIDES[size_class]

    def fitting(payload_bytes: int) -> int:
        return (payload_bytes - protocol.BATCH_HEAD_BYTES) // stride

    mtu = deployment.server.mtu
    bounds = [
        (limits.largest_batch(size_class), limits.name),
        (fitting(mtu - protocol.IPV4_UDP_BYTES), f"the server's MTU of {mtu}"),
        (server.max_batch if size_class <= server.max_entry_class else 0, "the server"),
    ]
    if deployment.policy.rdma == "full":
        path_mtu = max(size for size in ROCE_PATH_MTUS if size <= mtu - ROCE_HEADROOM_BYTES)
        if announced := server.workers[worker].rdma:
            path_mtu = announced.path_mtu
        bounds.append((fitting(path_mtu), f"the RDMA path MTU of {path_mtu}"))
    return min(bounds, key=lambda bound: bound[0])
