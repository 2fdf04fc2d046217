"""Gives the server's interface an RDMA device: its NIC's own, or the kernel's Soft-RoCE."""

import json
import os
import subprocess
from pathlib import Path
from uuid import uuid4

from txtriage_base.errors import TxtriageError
from txtriage_testbed.node import MachineLostError, Node

SOFT_ROCE_MODULE = "rdma_rxe"
DEVICES = "/sys/class/infiniband"
# PCI drivers whose RDMA has no unreliable connections, with its module. NetSilo finds any others.
WITHOUT_UC = {"ice": "irdma", "i40e": "irdma", "idpf": "irdma", "bnxt_en": "bnxt_re", "efa": "efa"}
HOW_TO_GET_ONE = (
    "Debian's kernel has it, and Ubuntu's with linux-modules-extra; a container needs the host's "
    "network. Or cable RoCE cards to a switch and name those hosts in a deployment file. "
    "`make test-rdma` needs neither: it checks correctness in a QEMU guest (docs/rdma.md)."
)


class NoRdmaError(TxtriageError):
    """The server's host cannot be given a RoCE device."""


def require_soft_roce() -> None:
    """An emulated link is a veth, so only Soft-RoCE can serve it. This needs no root."""
    if Path("/sys/module", SOFT_ROCE_MODULE).exists():
        return
    dry_run = ["/sbin/modprobe", "--dry-run", "--quiet", SOFT_ROCE_MODULE]
    if not Path(dry_run[0]).exists() or subprocess.run(dry_run).returncode != 0:
        raise NoRdmaError(
            f"RDMA on an emulated network needs Soft-RoCE, and Linux {os.uname().release} has no "
            f"module {SOFT_ROCE_MODULE}. {HOW_TO_GET_ONE}"
        )


def attach_rdma(node: Node) -> None:
    """Add Soft-RoCE unless the interface has a device. The kernel loads the module itself."""
    if _usable_devices(node):
        return
    try:
        device = f"txt{uuid4().hex[:8]}"
        node.run(
            *("rdma", "link", "add", device, "type", "rxe", "netdev", node.interface),
            undo=("rdma", "link", "delete", device),
        )
    except MachineLostError:
        raise
    except TxtriageError as error:
        raise NoRdmaError(
            f"{node.interface} on {node.name} has no RDMA device, and Soft-RoCE "
            f"({SOFT_ROCE_MODULE}) could not be added: {error}. {HOW_TO_GET_ONE}"
        ) from None


def require_card(node: Node) -> None:
    """For a switch that computes no ICRC. A card can be told not to check it."""
    if all(_is_soft_roce(node, device) for device in _usable_devices(node)):
        raise NoRdmaError(
            f"{node.interface} on {node.name} is no RoCE card. Soft-RoCE cannot take its place "
            "behind a Tofino: it drops every packet without an ICRC, which a Tofino cannot compute "
            "(docs/tofino.md). Use a card, or another `server.transport`."
        )


def _usable_devices(node: Node) -> list[str]:
    """Raises if the interface has only others: Soft-RoCE would not see the packets they take."""
    links = json.loads(node.attempt("rdma", "--json", "link", "show") or "[]")
    devices = [link["ifname"] for link in links if link.get("netdev") == node.interface]
    unfit = {one: module for one in devices if (module := WITHOUT_UC.get(_driver_of(node, one)))}
    if devices and unfit.keys() == set(devices):
        raise NoRdmaError(
            f"{node.interface} on {node.name} has the RDMA device {devices[0]}, but its driver "
            "offers no unreliable-connected (UC) queue pairs, which the switch needs. Use a card "
            f"that does, such as a ConnectX, or `sudo modprobe -r {unfit[devices[0]]}` there and "
            "use Soft-RoCE."
        )
    return [device for device in devices if device not in unfit]


def _driver_of(node: Node, device: str) -> str:
    if _is_soft_roce(node, device):  # Older kernels give it the NIC's own PCI device.
        return SOFT_ROCE_MODULE
    return Path(node.attempt("readlink", f"{DEVICES}/{device}/device/driver") or "").name.strip()


def _is_soft_roce(node: Node, device: str) -> bool:
    return node.attempt("cat", f"{DEVICES}/{device}/node_desc") == "rxe\n"
