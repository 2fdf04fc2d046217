"""Gives a host's link its delay, loss and bandwidth, with the kernel's queueing disciplines.

The embedded switch sends past the disciplines of its ports. So both directions are shaped at the
host, where arriving frames make a detour through an ifb device.
"""

from datetime import timedelta

from txtriage_base.errors import TxtriageError
from txtriage_control.model.link import Link
from txtriage_testbed.node import MachineLostError, Node

ARRIVALS = "arrivals"
# netem drops what it cannot hold for the delay. Its default of 1000 would limit the rate.
DELAYED_FRAMES = 100_000
QUEUE_MS = 50
LINK_HEADER_BYTES = 18

# The word in a command that needs a part of the kernel, and that part's module.
MODULES = {
    "netem": "sch_netem",
    "tbf": "sch_tbf",
    "ifb": "ifb",
    "mirred": "act_mirred cls_u32",
    "ingress": "sch_ingress",
}


def shape(host: Node, link: Link, mtu: int) -> None:
    for command in commands(host.interface, link, mtu):
        try:
            host.run(*command.split())
        except MachineLostError:
            raise
        except TxtriageError as error:
            # tc and ip exit with 2 whatever the kernel's reason, so theirs is shown too.
            raise TxtriageError(f"{error}\n{_explain_lack(host.name, command)}") from None


def commands(interface: str, link: Link, mtu: int) -> list[str]:
    if not (disciplines := _disciplines(link, mtu)):
        return []
    places = ("root handle 1:", "parent 1:1")
    return detour(interface, ARRIVALS) + [
        f"tc qdisc add dev {device} {place} {discipline}"
        for device in (interface, ARRIVALS)
        for place, discipline in zip(places, disciplines, strict=False)
    ]


def detour(interface: str, device: str) -> list[str]:
    """Make `device`, and have it send all that arrives on `interface` before anything sees that."""
    return [
        f"ip link add name {device} up type ifb",
        f"tc qdisc add dev {interface} ingress",
        f"tc filter add dev {interface} parent ffff: protocol all u32 match u32 0 0 "
        f"action mirred egress redirect dev {device}",
    ]


def _disciplines(link: Link, mtu: int) -> list[str]:
    disciplines = []
    if link.delay or link.loss:
        delay_us = (link.delay or timedelta()) // timedelta(microseconds=1)
        loss = f"{link.loss or 0:f}%"
        disciplines.append(f"netem limit {DELAYED_FRAMES} delay {delay_us}us loss {loss}")
    if link.bandwidth:
        bytes_per_ms = link.bandwidth // 8000
        burst = max(bytes_per_ms, 2 * (mtu + LINK_HEADER_BYTES))
        disciplines.append(f"tbf rate {link.bandwidth}bit burst {burst} latency {QUEUE_MS}ms")
    return disciplines


def _explain_lack(host: str, command: str) -> str:
    part = next(word for word in MODULES if word in command.split())
    keys = {"netem": "`delay` and `loss`", "tbf": "`bandwidth`"}.get(part, "`link`")
    return (
        f"This kernel probably has no {part}, which the link of {host} needs. Try `sudo modprobe "
        f"-a {MODULES[part]}`, or use a distribution's full kernel, or remove {keys} from the file."
    )
