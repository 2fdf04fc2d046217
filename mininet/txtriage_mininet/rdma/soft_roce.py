"""Puts an emulated server where this kernel's Soft-RoCE can reach it."""

import json
from dataclasses import replace
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path
from uuid import uuid4

from txtriage_control import Deployment
from txtriage_testbed.node import Node
from txtriage_testbed.rdma import NoRdmaError, attach_rdma, require_soft_roce
from txtriage_testbed.tuning import write_setting


def lift(inside: Node, deployment: Deployment, address: str) -> Node:
    """Move a node's veth to the machine's own network namespace, and give it a RoCE device there.

    Soft-RoCE listens in no other namespace. The link and the device end with the emulation.
    """
    require_soft_roce()
    outside = replace(inside, interface=f"txtriage{uuid4().hex[:6]}", enter=())
    _require_free_subnet(outside, IPv4Interface(address).network)
    inside.run("ip", "link", "set", inside.interface, "down")
    # The agent is process 1 of the emulation, and has stayed in the machine's network namespace.
    inside.run("ip", "link", "set", inside.interface, "netns", "1", "name", outside.interface)
    if (ipv6 := Path("/proc/sys/net/ipv6/conf", outside.interface)).exists():
        write_setting(outside, str(ipv6 / "disable_ipv6"), "1")
    become_server(outside, deployment, address)
    return outside


def become_server(node: Node, deployment: Deployment, address: str) -> None:
    """Give the node's interface the server's addresses, and a RoCE device."""
    mac, mtu = deployment.server_host.mac, str(deployment.server.mtu)
    node.run("ip", "link", "set", node.interface, "address", mac, "mtu", mtu, "up")
    node.run("ip", "address", "add", address, "dev", node.interface)
    attach_rdma(node)


def _require_free_subnet(machine: Node, subnet: IPv4Network) -> None:
    for route in json.loads(machine.run("ip", "-json", "-4", "route") or "[]"):
        if route["dst"] != "default" and IPv4Network(route["dst"]).overlaps(subnet):
            raise NoRdmaError(
                f"Soft-RoCE puts the server's subnet {subnet} in this machine's own network, which "
                f"already routes {route['dst']}. Stop the deployment that does, or give the hosts "
                "and the switch other addresses in a deployment file."
            )
