"""Gives the server's interface an RDMA device: its NIC's own, or the kernel's Soft-RoCE."""

import json
import os
import subprocess
from pathlib import Path
from uuid import uuid4

from txtriage_base.errors import TxtriageError
from txtriage_testbed.node import MachineLostError, Node

SOFT_ROCE_MODULE = "rdma_rxe"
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
    try:
        if not _has_device(node):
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


def _has_device(node: Node) -> bool:
    links = json.loads(node.run("rdma", "--json", "link", "show") or "[]")
    return any(link.get("netdev") == node.interface for link in links)
