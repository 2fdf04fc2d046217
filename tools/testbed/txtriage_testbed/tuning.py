"""Checks a real host's interface against the deployment, and sets it up. Every change is undone."""

import json
import re
from collections.abc import Sequence

from txtriage_base.errors import InputError, TxtriageError
from txtriage_control import Host
from txtriage_testbed.node import MachineLostError, Node
from txtriage_testbed.placement import cpu_mask

# How `ethtool -n` lists the fields of a flow hash, and the letters by which `-N` takes them.
HASH_FIELDS = {
    "L2DA": "m",
    "VLAN tag": "v",
    "L3 proto": "t",
    "IP SA": "s",
    "IP DA": "d",
    "L4 bytes 0 & 1": "f",
    "L4 bytes 2 & 3": "n",
}


def prepare_interface(node: Node, host: Host, mtu: int) -> None:
    """A wrong address or MTU would otherwise show only as requests that get no answer."""
    links = {link["ifname"]: link for link in json.loads(node.run("ip", "--json", "address"))}
    where = f"{node.interface} on host {host.name}"
    if not (link := links.get(node.interface)):
        raise InputError(f"There is no {where}. It has {', '.join(links)}.")
    if link.get("address") != host.mac:
        raise InputError(f"{where} has the MAC address {link.get('address')}, not {host.mac}.")
    if str(host.ip) not in [address["local"] for address in link["addr_info"]]:
        remedy = f"sudo ip address add {host.ip}/24 dev {node.interface}"
        raise InputError(f"{where} does not have the address {host.ip}. Run `{remedy}` there.")
    if link["mtu"] >= mtu:
        return
    if not host.tune:
        raise InputError(
            f"{where} has MTU {link['mtu']}, but `server.mtu` is {mtu}. "
            "Lower that, raise the MTU, or give the host `tune: true`."
        )
    set_mtu = ("ip", "link", "set", "dev", node.interface, "mtu")
    node.run(*set_mtu, str(mtu), undo=(*set_mtu, str(link["mtu"])))


def spread_receiving(node: Node, cpus: Sequence[int]) -> None:
    """Give each CPU one receive queue. Where the NIC cannot do that, the kernel's RPS does."""
    _hash_udp_ports(node)
    _set_queue_count(node, len(cpus))
    interrupts = node.machine.ask("queue_interrupts", interface=node.interface)[: len(cpus)]
    if len(interrupts) < len(cpus):
        set_rps(node, node.interface, cpus)
        return
    if _attempt(node, "systemctl", "is-active", "irqbalance"):
        node.run("systemctl", "stop", "irqbalance", undo=("systemctl", "start", "irqbalance"))
    for (_, irq), cpu in zip(interrupts, cpus, strict=True):
        write_setting(node, f"/proc/irq/{irq}/smp_affinity_list", str(cpu))


def set_rps(node: Node, interface: str, cpus: Sequence[int]) -> None:
    queues = f"/sys/class/net/{interface}/queues"
    for queue in node.run("ls", queues).split():
        if queue.startswith("rx-"):
            write_setting(node, f"{queues}/{queue}/rps_cpus", cpu_mask(cpus))


def _hash_udp_ports(node: Node) -> None:
    """Some NICs hash only the addresses, which would leave the switch nothing to steer with."""
    flow = (node.interface, "rx-flow-hash", "udp4")
    printed = _attempt(node, "ethtool", "-n", *flow)
    before = "".join(letter for field, letter in HASH_FIELDS.items() if field in printed)
    if before and "f" not in before:
        node.run("ethtool", "-N", *flow, "sdfn", undo=("ethtool", "-N", *flow, before))


def _set_queue_count(node: Node, count: int) -> None:
    printed = _attempt(node, "ethtool", "-l", node.interface)
    for kind in ("Combined", "RX"):
        found = [int(number) for number in re.findall(rf"^{kind}:\s*(\d+)", printed, re.MULTILINE)]
        if len(found) == 2 and found[1]:
            most, before = found
            change = ("ethtool", "-L", node.interface, kind.lower())
            if min(count, most) != before:
                node.run(*change, str(min(count, most)), undo=(*change, str(before)))
            return


def write_setting(node: Node, path: str, text: str) -> None:
    """Set a file of sysfs or procfs, until the testbed ends."""
    write = ("sh", "-c", 'echo "$1" > "$0"', path)
    node.run(*write, text, undo=(*write, node.run("cat", path).strip()))


def _attempt(node: Node, *argv: str) -> str:
    """Ask something that a host or its NIC may not support."""
    try:
        return node.run(*argv)
    except MachineLostError:
        raise
    except TxtriageError:
        return ""
