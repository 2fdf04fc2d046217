"""No test machine has a NIC with RSS, so a stand-in prints what ethtool does for an ixgbe."""

from txtriage_base.errors import TxtriageError
from txtriage_testbed.node import Node
from txtriage_testbed.tuning import spread_receiving

CHANNELS = """Channel parameters for eth2:
Pre-set maximums:
RX:\t\tn/a
TX:\t\tn/a
Other:\t\t1
Combined:\t63
Current hardware settings:
RX:\t\tn/a
TX:\t\tn/a
Other:\t\t1
Combined:\t12
"""
PRINTED = {
    "ethtool -n eth2 rx-flow-hash udp4": "UDP over IPV4 flows use these fields for computing "
    "Hash flow key:\nIP SA\nIP DA\n",
    "ethtool -l eth2": CHANNELS,
    "systemctl is-active irqbalance": "active\n",
    "cat /proc/irq/70/smp_affinity_list": "0-11\n",
    "cat /proc/irq/71/smp_affinity_list": "3\n",
}


class Ixgbe:
    def __init__(self):
        self.changes = []

    def ask(self, op, argv=(), undo=(), interface=None):
        if op == "queue_interrupts":
            return [(0, 70), (1, 71)]
        if undo:
            self.changes.append((" ".join(argv[-2:]), " ".join(undo[-2:])))
            return ""
        if " ".join(argv) not in PRINTED:
            raise TxtriageError("Operation not supported")
        return PRINTED[" ".join(argv)]


def test_each_worker_gets_a_queue_and_every_change_has_its_undoing():
    nic = Ixgbe()
    spread_receiving(Node("db", nic, "eth2"), [4, 5])
    assert nic.changes == [
        ("udp4 sdfn", "udp4 sd"),
        ("combined 2", "combined 12"),
        ("stop irqbalance", "start irqbalance"),
        ("/proc/irq/70/smp_affinity_list 4", "/proc/irq/70/smp_affinity_list 0-11"),
        ("/proc/irq/71/smp_affinity_list 5", "/proc/irq/71/smp_affinity_list 3"),
    ]
