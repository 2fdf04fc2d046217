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
    ports = {attached.mac: deployment.port_of(attached) for _, attached in deployment.attachments()}
    yield replication(MULTICAST_GROUPS, FLOOD_GROUP, [(port, 1) for port in set(ports.values())])
    for mac, port in ports.items():
        yield Key.of("forwarding", mac=mac_number(mac)), Action.of("forward", port=port)
