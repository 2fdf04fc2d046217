"""Fills addresses.p4: the switch's own address and the server's."""

from txtriage_control.model.deployment import Deployment
from txtriage_control.model.switch import target_of
from txtriage_control.tables.entries import Action, Entries, Key, mac_number

KEY = Key.of("addresses")

# A Tofino's egress cannot see what its ingress looked up.
ORIGIN = Key.of("origin")


def entries(deployment: Deployment, queues: int) -> Entries:
    server = deployment.server_host
    ends = {
        "switch_mac": mac_number(deployment.switch.mac),
        "switch_ip": int(deployment.switch.ip),
        "server_mac": mac_number(server.mac),
        "server_ip": int(server.ip),
    }
    port, last_queue = deployment.port_of(server), max(queues - 1, 0)
    yield KEY, Action.of("set_addresses", **ends, server_port=port, last_queue=last_queue)
    if target_of(deployment.switch).chip:
        yield ORIGIN, Action("set_origin", ends)
