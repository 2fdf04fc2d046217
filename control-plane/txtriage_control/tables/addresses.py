"""Fills addresses.p4: the switch's own address and the server's."""

from txtriage_control.model.deployment import Deployment
from txtriage_control.tables.entries import Action, Entries, Key, mac_number

KEY = Key.of("addresses")


def entries(deployment: Deployment, queues: int) -> Entries:
    server = deployment.server_host
    yield (
        KEY,
        Action.of(
            "set_addresses",
            switch_mac=mac_number(deployment.switch.mac),
            switch_ip=int(deployment.switch.ip),
            server_mac=mac_number(server.mac),
            server_ip=int(server.ip),
            server_port=deployment.port_of(server),
            last_queue=max(queues - 1, 0),
        ),
    )
