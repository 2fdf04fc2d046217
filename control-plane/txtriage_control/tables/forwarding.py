"""Fills forwarding.p4: where each Ethernet address is, and where to flood."""

from txtriage_control.model.deployment import Deployment
from txtriage_control.tables.entries import (
    MULTICAST_GROUPS,
    Action,
    Entries,
    Key,
    mac_number,
    replication,
)

FLOOD_GROUP = 64


def entries(deployment: Deployment) -> Entries:
    for _, attached in deployment.attachments():
        port = deployment.port_of(attached)
        yield Key.of("forwarding", mac=mac_number(attached.mac)), Action.of("forward", port=port)
    replicas = [(port, 1) for port in deployment.attached_ports]
    yield replication(MULTICAST_GROUPS, FLOOD_GROUP, replicas)
