"""Asks this machine about one of its NICs: its RSS settings, and which CPU serves each queue."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from txtriage_base.errors import InputError
from txtriage_control.model.hosts import INTERFACE_PATTERN
from txtriage_control.rss.ethtool import PROBE, Printout, parse_printout

_RECEIVING = "(?:txrx|tx-rx|rxtx|rx|fp)"
# How drivers name the interrupts of receive queues. The first pattern that any name fits decides,
# since a device may also have those of its other port, of RDMA, and of its own housekeeping.
_QUEUE_NAMES = (
    # eth0-TxRx-3 and ice-eth0-TxRx-3 (Intel, Broadcom), eth0-Tx-Rx-3 (ENA), eth0-fp-3 (QLogic)
    r"(?:.+-)?{interface}-{receiving}-(\d+)",
    r"mlx5_comp(\d+)(?:@.*)?",
    r"virtio\d+-input\.(\d+)",
    r"{interface}-(\d+)",  # Solarflare
    # By PCI address, or by a name that was cut short. But not ...:fdir-TxRx-0 or ...:ctrl-TxRx-0.
    r"(?!.*:[a-z]+-{receiving}).+-{receiving}-(\d+)",
)


@dataclass(frozen=True)
class Interrupt:
    number: int
    cpus: frozenset[int]


def live_printout(interface: str) -> Printout:
    # It lives in sbin, which an ordinary user's PATH may lack, but reading needs no root.
    ethtool = shutil.which("ethtool", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if not ethtool:
        raise InputError("ethtool is missing. Install it: sudo apt install ethtool")
    if not re.fullmatch(INTERFACE_PATTERN, interface):
        raise InputError(f"`{interface}` is not an interface's name. `ip link` lists them.")
    table, fields = (
        subprocess.run([ethtool, *query], capture_output=True, text=True, check=False)
        for query in (["-x", interface], ["-n", interface, "rx-flow-hash", "udp4"])
    )
    if table.returncode != 0:
        cause = " ".join(table.stderr.split())
        raise InputError(f"`ethtool -x {interface}` says: {cause}. Name a NIC with RSS, {PROBE}.")
    return parse_printout(table.stdout + fields.stdout, interface)


def queue_interrupts(interface: str, root: Path = Path("/")) -> dict[int, Interrupt]:
    """By receive queue. Empty if the driver's names for its interrupts are not understood."""
    device = (root / "sys/class/net" / interface / "device").resolve()
    folder = device / "msi_irqs" if (device / "msi_irqs").exists() else device.parent / "msi_irqs"
    numbers = {entry.name for entry in folder.glob("*")}
    names = {
        number: line.split()[-1]
        for line in (root / "proc/interrupts").read_text().splitlines()
        if (number := line.partition(":")[0].strip()) in numbers
    }
    for template in _QUEUE_NAMES:
        pattern = template.format(interface=re.escape(interface), receiving=_RECEIVING)
        matches = {irq: re.fullmatch(pattern, name, re.IGNORECASE) for irq, name in names.items()}
        if found := {int(match[1]): irq for irq, match in matches.items() if match}:
            first = min(found)  # tg3 counts from 1.
            return {
                index - first: Interrupt(int(irq), _cpus_of(root / "proc/irq" / irq))
                for index, irq in found.items()
            }
    return {}


def _cpus_of(irq: Path) -> frozenset[int]:
    """Of the CPUs that an interrupt may use, x86 picks one, which only the first file tells."""
    files = (irq / "effective_affinity_list", irq / "smp_affinity_list")
    listed = next(filter(None, (file.read_text().strip() for file in files if file.exists())), "")
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed)
    return frozenset(cpu for low, high in spans for cpu in range(int(low), int(high or low) + 1))
