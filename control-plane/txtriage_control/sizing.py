"""Gives a queue its size class and batch size, within the target's limits and the link's."""

from collections.abc import Collection
from dataclasses import dataclass

from txtriage_base import protocol
from txtriage_control.assignment import QueueName
from txtriage_control.limits import Limits, limits_of
from txtriage_control.model.announcement import Announcement
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.settings import SettingError, Where

ROCE_PATH_MTUS = (256, 512, 1024, 2048, 4096)

# What Linux sets aside for the headers of RoCE when it derives a path MTU from an interface's.
ROCE_HEADROOM_BYTES = 96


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
    widest = len(limits.batch_sizes) - 1

    entry_bytes, where = _stated("entry_bytes", queue, rule_numbers, deployment)
    if entry_bytes is not None:
        size_class = protocol.STRIDES.index(entry_bytes)
        if size_class > widest:
            cause = f"{limits.name} stores entries of at most {protocol.STRIDES[widest]} bytes."
            raise SettingError(cause, *where)
    elif deployment.policy.rdma != "off":
        size_class = 0
    else:
        longest = max(server.types[number].argument_bytes for number in types)
        size_class = min(protocol.size_class_of(longest), widest)

    largest, bound = _largest_batch(size_class, queue.worker, limits, deployment, server)
    batch_size, where = _stated("batch_size", queue, rule_numbers, deployment)
    if batch_size is not None and batch_size > largest:
        raise SettingError(
            f"a batch of {batch_size} entries of {protocol.STRIDES[size_class]} bytes (queue "
            f"`{queue.name}`) is too large for {bound}. The largest legal batch is {largest}.",
            *where,
        )
    return Sizes(size_class, batch_size or largest)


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
    size_class: int, worker: int, limits: Limits, deployment: Deployment, server: Announcement
) -> tuple[int, str]:
    """The number of entries, and what bounds it."""

    def fitting(payload_bytes: int) -> int:
        return (payload_bytes - protocol.BATCH_HEAD_BYTES) // protocol.STRIDES[size_class]

    mtu = deployment.server.mtu
    bounds = [
        (limits.batch_sizes[size_class], limits.name),
        (fitting(mtu - protocol.IPV4_UDP_BYTES), f"the server's MTU of {mtu}"),
    ]
    if deployment.policy.rdma == "full":
        path_mtu = max(size for size in ROCE_PATH_MTUS if size <= mtu - ROCE_HEADROOM_BYTES)
        if announced := server.workers[worker].rdma:
            path_mtu = announced.path_mtu
        bounds.append((fitting(path_mtu), f"the RDMA path MTU of {path_mtu}"))
    return min(bounds, key=lambda bound: bound[0])
