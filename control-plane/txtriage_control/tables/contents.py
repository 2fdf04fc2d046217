"""The pure function from a plan to the contents of every table."""

from collections.abc import Iterable, Mapping
from itertools import chain

from txtriage_control.model.announcement import Connection
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.switch import target_of
from txtriage_control.planning import Plan
from txtriage_control.program import program_of
from txtriage_control.tables import (
    addresses,
    clients,
    forwarding,
    rdma,
    reordering,
    splitting,
    steering,
    ticks,
    trust,
)
from txtriage_control.tables.entries import Contents

# What these hold depends on what the server announces.
SERVER_TABLES = (
    "batches",
    "queues",
    "steering",
    "queuePairs",
    "clientAddr",
    "clientPorts",
    "wideQueues",
    "networks",
)


def table_contents(
    plan: Plan,
    connections: Iterable[Connection] = (),
    source_ports: Mapping[int, int] | None = None,
) -> Contents:
    known = dict(clients.entries(plan.deployment, connections))
    return dict(
        chain(
            _fixed_contents(plan.deployment, len(plan.queues)).items(),
            reordering.entries(plan),
            steering.entries(plan, source_ports or {}),
            rdma.entries(plan),
            known.items(),
            splitting.near_entries(program_of(plan.deployment.switch), known),
        )
    )


def contents_without_server(deployment: Deployment, installed: Contents) -> Contents:
    """Until the server has announced itself, what it may still rely on stays as it is."""
    kept = {key: action for key, action in installed.items() if key.table in SERVER_TABLES}
    near = splitting.near_entries(program_of(deployment.switch), kept)
    return _fixed_contents(deployment, queue_count(kept)) | kept | dict(near)


def with_retired_queues(deployment: Deployment, wanted: Contents, installed: Contents) -> Contents:
    """Queues that are no longer wanted may hold entries, so ticks must still reach them."""
    queues = {key: action for key, action in installed.items() if key.table == "queues"}
    both = queues | wanted
    return both | dict(addresses.entries(deployment, queue_count(both)))


def queue_count(contents: Contents) -> int:
    return 1 + max((key.field("queue") for key in contents if key.table == "queues"), default=-1)


def _fixed_contents(deployment: Deployment, queues: int) -> Contents:
    tables = [
        addresses.entries(deployment, queues),
        trust.entries(deployment),
        forwarding.entries(deployment),
    ]
    if not target_of(deployment.switch).chip:  # A Tofino mirrors instead, as its driver sets up.
        tables += [splitting.entries(program_of(deployment.switch)), ticks.entries()]
    return dict(chain.from_iterable(tables))
