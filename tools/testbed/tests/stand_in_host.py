"""No test machine has a NIC with RSS or RDMA, so this plays a host's agent by drivers' rules."""

import json
import re
from dataclasses import dataclass, field

from txtriage_base.errors import TxtriageError
from txtriage_testbed.node import Node

NET = "/sys/class/net/eth2"
TABLE_ENTRIES = 128
FIRST_IRQ = 70


@dataclass
class StandInHost:
    queues: int = 12
    reach: int = 64  # Of the indirection table. An 82599's is 16, and 0 is no table.
    table: list[int] | None = (
        None  # None until someone sets it: the driver's then follows `queues`.
    )
    hashed: str = "sd"
    mtu: int = 9000
    link: bool = True
    irdma: bool = False
    managed_interrupts: bool = False
    irqbalance: bool = True
    in_kernel: bool = True
    rdma: dict[str, str] = field(default_factory=dict)  # Each device's driver.
    files: dict[str, str] = field(default_factory=dict)

    def __post_init__(self):
        self.facts = {"cpus": list(range(64))}
        self.node = Node("db", self, "eth2")
        self.undo = []
        self.resets = 0
        self.looks_until_link = 0

    def state(self):
        settings = (self.queues, self.table_in_use(), self.hashed, self.mtu, self.irqbalance)
        return settings, self.interrupt_cpus(), self.rps()

    def table_in_use(self):
        queues = min(self.queues, self.reach or self.queues)
        return self.table or [index % queues for index in range(TABLE_ENTRIES)]

    def interrupt_cpus(self):
        """Of the queues that get packets."""
        irqs = [FIRST_IRQ + queue for queue in sorted(set(self.table_in_use()))]
        return [self._read(f"/proc/irq/{irq}/smp_affinity_list") for irq in irqs]

    def rps(self):
        masks = (self._read(f"{NET}/queues/rx-{queue}/rps_cpus") for queue in range(self.queues))
        return {int(mask.replace(",", ""), 16) for mask in masks}

    def close(self):
        while self.undo:
            self._run(self.undo.pop())

    def ask(self, op, argv=(), undo=(), interface=None):
        if op == "queue_interrupts":
            return [(queue, FIRST_IRQ + queue) for queue in range(self.queues)]
        printed = self._run(argv)
        self.undo += [undo] if undo else []
        return f"{printed}\n" if printed else ""

    def _run(self, argv):
        match argv:
            case ["ethtool", flag, "eth2", *words] if self.in_kernel:
                return self._ethtool(flag, words)
            case ["ip", "--json", "address"]:
                link = {"ifname": "eth2", "address": "02:00:0a:00:00:01", "mtu": self.mtu}
                return json.dumps([link | {"addr_info": [{"local": "10.0.0.1"}]}] * self.in_kernel)
            case ["ip", "link", "set", "dev", "eth2", "mtu", mtu]:
                self.mtu = int(mtu)
                self._reset()
            case ["rdma", "--json", "link", "show"]:
                return json.dumps([{"ifname": name, "netdev": "eth2"} for name in self.rdma])
            case ["rdma", "link", "add", name, "type", "rxe", *_]:
                self.rdma[name] = "rxe"
            case ["readlink", path]:
                return f"../../../bus/pci/drivers/{self.rdma[path.split('/')[4]]}"
            case ["systemctl", "is-active", "irqbalance"] if self.irqbalance:
                return "active"
            case ["systemctl", ("start" | "stop") as verb, "irqbalance"]:
                self.irqbalance = verb == "start"
            case ["test", "-e", _] if self.in_kernel:
                pass
            case ["ls", _] if self.in_kernel:
                return "\n".join(f"{way}-{n}" for way in ("rx", "tx") for n in range(self.queues))
            case ["cat", path]:
                return self._read(path)
            case ["sh", "-c", _, path, text] if not (self.managed_interrupts and "irq" in path):
                self.files[path] = text
            case _:
                raise TxtriageError("Operation not supported")
        return None

    def _read(self, path):
        if path.endswith("carrier"):
            self.looks_until_link = max(0, self.looks_until_link - 1)
            return str(int(self.link and not self.looks_until_link))
        if device := re.fullmatch(r"/sys/class/infiniband/(\w+)/node_desc", path):
            return self.rdma[device[1]]
        return self.files.get(path, "00000000" if path.endswith("rps_cpus") else "0-63")

    def _ethtool(self, flag, words):
        rings = min(self.queues, self.reach)
        match flag, *words:
            case "-n", *_:
                ports = ["L4 bytes 0 & 1", "L4 bytes 2 & 3"] if "f" in self.hashed else []
                return "\n".join(["IP SA", "IP DA", *ports])
            case "-N", *_, fields:
                self.hashed = fields
            case ("-l",):
                return f"RX:\t\tn/a\nCombined:\t63\nRX:\t\tn/a\nCombined:\t{self.queues}"
            case "-L", "combined", _ if self.irdma:
                raise TxtriageError("netlink error: Device or resource busy")
            case "-L", "combined", count if int(count) > max(self.table or [0]):
                self.queues = int(count)
                self._reset()
            case ("-x",) if rings:
                heading = f"RX flow hash indirection table for eth2 with {rings} RX ring(s):"
                return f"{heading}\n0: {' '.join(map(str, self.table_in_use()))}"
            case "-X", "default" if rings:
                self.table = None
            case "-X", "equal", count if int(count) <= rings:
                self.table = [index % int(count) for index in range(TABLE_ENTRIES)]
            case "-X", "start", first, "equal", count:
                self.table = [int(first) + index % int(count) for index in range(TABLE_ENTRIES)]
            case "-X", "weight", *weights if sum(map(int, weights)) == TABLE_ENTRIES:
                self.table = [queue for queue, n in enumerate(weights) for _ in range(int(n))]
            case _:
                raise TxtriageError("Invalid argument")
        return None

    def _reset(self):
        self.resets += 1
        self.looks_until_link = 2
