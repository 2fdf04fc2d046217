"""Soft-RoCE (the kernel's rdma_rxe) on the interface of an emulated server."""

import json
import os
import secrets
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path

from txtriage_base.errors import TxtriageError
from txtriage_control import Deployment
from txtriage_testbed.node import MachineLostError, Node

ALTERNATIVES = (
    "With an RDMA card, cable it to the switch and describe the hosts in a deployment file. "
    "`make test-rdma` needs neither: it checks correctness in a QEMU guest. See docs/rdma.md."
)


class NoSoftRoceError(TxtriageError):
    """This machine cannot give an emulated server a RoCE device."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"RDMA on the emulated network needs Soft-RoCE, but {cause} {ALTERNATIVES}"
        )


def lift(inside: Node, deployment: Deployment, address: str) -> Node:
    """Move a node's veth to the machine's own network namespace, and give it a RoCE device there.

    Soft-RoCE listens in no other namespace. The link and the device end with the emulation.
    """
    name = f"txtriage{secrets.token_hex(3)}"
    outside = Node(inside.name, inside.machine, name, environment=inside.environment)
    require(outside, address)
    inside.run("ip", "link", "set", inside.interface, "down")
    # The agent is process 1 of the emulation, and has stayed in the machine's network namespace.
    inside.run("ip", "link", "set", inside.interface, "netns", "1", "name", name)
    if Path("/proc/sys/net/ipv6").exists():
        outside.run("tee", f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6", text="1")
    return attach(outside, deployment, address)


def attach(node: Node, deployment: Deployment, address: str) -> Node:
    """Set up the node's interface as the server's, with a RoCE device on it."""
    interface, mac, mtu = node.interface, deployment.server_host.mac, str(deployment.server.mtu)
    node.run("ip", "link", "set", interface, "address", mac, "mtu", mtu, "up")
    node.run("ip", "address", "add", address, "dev", interface)
    try:
        node.run("rdma", "link", "add", f"rxe_{interface}", "type", "rxe", "netdev", interface)
    except MachineLostError:
        raise
    except TxtriageError as error:
        raise NoSoftRoceError(f"{error}. In a container, use the host's network.") from None
    return node


def require(machine: Node, address: str) -> None:
    """Raise NoSoftRoceError unless the machine has the module, and room for the server's subnet."""
    if not Path("/sys/module/rdma_rxe").exists():
        try:
            machine.run("modprobe", "rdma_rxe")
        except MachineLostError:
            raise
        except TxtriageError:
            raise NoSoftRoceError(
                f"Linux {os.uname().release} cannot load the module rdma_rxe. Debian's kernel has "
                "it, and Ubuntu's with linux-modules-extra."
            ) from None
    subnet = IPv4Interface(address).network
    for route in json.loads(machine.run("ip", "-json", "-4", "route")):
        if route["dst"] != "default" and IPv4Network(route["dst"]).overlaps(subnet):
            raise NoSoftRoceError(
                f"that puts the server's subnet {subnet} on this machine, which already routes "
                f"{route['dst']}. Stop the other deployment, or give this one other addresses."
            )
