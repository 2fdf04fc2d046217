"""Gives the server's interface an RDMA device: its NIC's own, or the kernel's Soft-RoCE."""

import json
from pathlib import Path
from uuid import uuid4

from txtriage_base.errors import TxtriageError

from txtriage_testbed.node import Node

SOFT_ROCE_MODULE = Path("/sys/module/rdma_rxe")
HOW_TO_GET_ONE = (
    "Run `sudo modprobe rdma_rxe` (Ubuntu has it in linux-modules-extra), and "
    "`sudo apt-get install iproute2 ibverbs-providers`. Or use real hosts with RDMA cards."
)


def require_soft_roce() -> None:
    """An emulated link is a veth, so only Soft-RoCE can serve it."""
    if not SOFT_ROCE_MODULE.exists():
        raise TxtriageError(
            f"RDMA on an emulated network needs Soft-RoCE, which is not loaded. {HOW_TO_GET_ONE}"
        )


def attach_rdma(node: Node) -> None:
    try:
        links = json.loads(node.run("rdma", "--json", "link", "show") or "[]")
        if any(link.get("netdev") == node.interface for link in links):
            return
        device = f"txt{uuid4().hex[:8]}"
        node.run(
            *("rdma", "link", "add", device, "type", "rxe", "netdev", node.interface),
            undo=("rdma", "link", "delete", device),
        )
    except TxtriageError as error:
        raise TxtriageError(
            f"{node.interface} on {node.name} has no RDMA device, and Soft-RoCE could not be "
            f"attached: {error}. {HOW_TO_GET_ONE}"
        ) from None
