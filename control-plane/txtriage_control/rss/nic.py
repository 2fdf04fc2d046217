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

# How drivers name a receive queue's interrupt: eth0-TxRx-3 (Intel, Broadcom), eth0-rx-3,
# eth0-Tx-Rx-3 (ENA), eth0-fp-3 (bnx2x), eth0-3 (Solarflare), mlx5_comp3@pci:..., virtio0-input.3.
_QUEUE_OF_IRQ = re.compile(r"(?:_comp|-input\.|(?<!-tx)-)(\d+)(?:@\S*)?$", re.IGNORECASE)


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
    interrupts = {}
    for line in (root / "proc/interrupts").read_text().splitlines():
        number = line.partition(":")[0].strip()
        name = re.sub(r"(?i)-tx-rx-", "-TxRx-", line.rstrip())
        if number in numbers and (queue := _QUEUE_OF_IRQ.search(name)):
            interrupts[int(queue[1])] = Interrupt(int(number), _cpus_of(root / "proc/irq" / number))
    return interrupts


def _cpus_of(irq: Path) -> frozenset[int]:
    """Of the CPUs that an interrupt may use, x86 picks one, which only the first file tells."""
    files = (irq / "effective_affinity_list", irq / "smp_affinity_list")
    listed = next(filter(None, (file.read_text().strip() for file in files if file.exists())), "")
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed)
    return frozenset(cpu for low, high in spans for cpu in range(int(low), int(high or low) + 1))
