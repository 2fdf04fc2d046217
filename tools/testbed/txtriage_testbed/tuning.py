"""Checks a real host's interface against the deployment, and sets it up. Every change is undone."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from txtriage_base.errors import InputError, TxtriageError
from txtriage_control import Host
from txtriage_control.rss.ethtool import Printout, parse_printout
from txtriage_testbed.node import Node
from txtriage_testbed.placement import cpu_mask

LINK_SECONDS = 60  # 10GBASE-T takes ten to train.
POLL_SECONDS = 0.1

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
    with _keeping_link(node):
        node.run(*set_mtu, str(mtu), undo=(*set_mtu, str(link["mtu"])))


def spread_receiving(node: Node, cpus: Sequence[int]) -> None:
    """Give each CPU one receive queue. Where the NIC cannot do that, the kernel's RPS does."""
    with _keeping_link(node):
        _hash_udp_ports(node)
        queues = _spread_over_queues(node, len(cpus))
    pinned = len(queues) == len(cpus) and _pin_interrupts(node, queues, cpus)
    set_rps(node, node.interface, () if pinned else cpus)


def set_rps(node: Node, interface: str, cpus: Sequence[int]) -> None:
    """With no CPUs, RPS is off."""
    mask = cpu_mask(cpus)
    for queue in _receive_queues(node, interface):
        if _bits(node.run("cat", f"{queue}/rps_cpus")) != _bits(mask):
            write_setting(node, f"{queue}/rps_cpus", mask)


def _receive_queues(node: Node, interface: str) -> list[str]:
    """Their folders in sysfs."""
    folder = f"/sys/class/net/{interface}/queues"
    return [f"{folder}/{name}" for name in node.run("ls", folder).split() if name.startswith("rx-")]


def _bits(mask: str) -> int:
    return int(mask.replace(",", ""), 16)


@contextmanager
def _keeping_link(node: Node) -> Iterator[None]:
    """Many drivers reset the NIC for a new setting, and return before its link is back.

    A link that was down is not waited for: a Tofino's port comes up only with its controller.
    """

    def has_link() -> bool:
        return node.attempt("cat", f"/sys/class/net/{node.interface}/carrier") == "1\n"

    had_link = has_link()
    yield
    deadline = time.monotonic() + LINK_SECONDS
    while had_link and not has_link():
        if time.monotonic() > deadline:
            raise TxtriageError(
                f"{node.interface} on host {node.name} lost its link while it was set up, and "
                f"still has none after {LINK_SECONDS} s. Check `ethtool {node.interface}` there."
            )
        time.sleep(POLL_SECONDS)


def _hash_udp_ports(node: Node) -> None:
    """Some NICs hash only the addresses, which would leave the switch nothing to steer with."""
    flow = (node.interface, "rx-flow-hash", "udp4")
    printed = node.attempt("ethtool", "-n", *flow) or ""
    before = "".join(letter for field, letter in HASH_FIELDS.items() if field in printed)
    if before and "f" not in before:
        node.run("ethtool", "-N", *flow, "sdfn", undo=("ethtool", "-N", *flow, before))


def _spread_over_queues(node: Node, count: int) -> list[int]:
    """Return the queues that get packets, which may be fewer or more than asked for.

    It changes the indirection table rather than the number of queues. That resets no link, and an
    E810 allows it while irdma is loaded.
    """
    if not _rss_of(node).table:
        return list(range(_set_queue_count(node, count, or_more=False)))
    _set_queue_count(node, count, or_more=True)
    rss, change = _rss_of(node), ("ethtool", "-X", node.interface)
    undo = (*change, *_words_for_table(rss))
    # A table may not reach every queue: that of an 82599 reaches 16.
    for reach in range(min(count, rss.rings or count), 0, -1):
        queues = list(range(reach))
        if sorted(set(rss.table)) == queues:
            return queues
        if node.attempt(*change, "equal", str(reach), undo=undo) is not None:
            return queues
    return sorted(set(rss.table))


def _rss_of(node: Node) -> Printout:
    return parse_printout(node.attempt("ethtool", "-x", node.interface) or "", node.interface)


def _words_for_table(rss: Printout) -> list[str]:
    """What makes `ethtool -X` write this table again. A table of no such form is the driver's."""
    table, first = rss.table, min(rss.table)
    span, start = max(table) - first + 1, ["start", str(first)] if first else []
    if table == [first + index % span for index in range(len(table))]:
        return ["default"] if span == rss.rings else [*start, "equal", str(span)]
    if table == sorted(table):
        entries = Counter(table)
        return [*start, "weight", *(str(entries[first + index]) for index in range(span))]
    return ["default"]


def _set_queue_count(node: Node, count: int, *, or_more: bool) -> int:
    """Return the number of queues that the NIC then has. It may refuse, as when RDMA uses it."""
    printed = node.attempt("ethtool", "-l", node.interface) or ""
    for kind in ("Combined", "RX"):
        found = [int(number) for number in re.findall(rf"^{kind}:\s*(\d+)", printed, re.MULTILINE)]
        if len(found) == 2 and found[1]:
            most, before = found
            wanted = min(max(count, before) if or_more else count, most)
            if wanted == before:
                return before
            change = ("ethtool", "-L", node.interface, kind.lower())
            refused = node.attempt(*change, str(wanted), undo=(*change, str(before))) is None
            return before if refused else wanted
    return len(_receive_queues(node, node.interface))


def _pin_interrupts(node: Node, queues: Sequence[int], cpus: Sequence[int]) -> bool:
    """This fails if a queue's interrupt is not known, or if the kernel manages its affinity."""
    irqs = dict(node.machine.ask("queue_interrupts", interface=node.interface))
    if not irqs.keys() >= set(queues):
        return False
    if node.attempt("systemctl", "is-active", "irqbalance"):
        node.run("systemctl", "stop", "irqbalance", undo=("systemctl", "start", "irqbalance"))
    for queue, cpu in zip(queues, cpus, strict=True):
        path = f"/proc/irq/{irqs[queue]}/smp_affinity_list"
        before, write = node.run("cat", path).strip(), _writing(path)
        if before != str(cpu) and node.attempt(*write, str(cpu), undo=(*write, before)) is None:
            return False
    return True


def write_setting(node: Node, path: str, text: str) -> None:
    """Set a file of sysfs or procfs, until the testbed ends."""
    node.run(*_writing(path), text, undo=(*_writing(path), node.run("cat", path).strip()))


def _writing(path: str) -> tuple[str, ...]:
    return "sh", "-c", 'echo "$1" > "$0"', path
