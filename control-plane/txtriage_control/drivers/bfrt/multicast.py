"""Multicast groups on a Tofino. Only flooding uses one, so a port is in one group at most."""

from txtriage_control.drivers.bfrt.rows import Row, Tables, put
from txtriage_control.tables.changes import Step
from txtriage_control.tables.entries import MULTICAST_GROUPS, Contents, replication

INSTANCE = 1


def read_groups(tables: Tables) -> Contents:
    return dict(
        replication(
            MULTICAST_GROUPS,
            group.key["$MGID"],
            [(port, INSTANCE) for port in group.data.get("$MULTICAST_NODE_ID") or []],
        )
        for group in tables.read("$pre.mgid")
    )


def write_groups(tables: Tables, step: Step) -> None:
    """Each port has a node of its number, which a packet that came in on that port excludes."""
    for key, action in step.entries:
        ports = [port for port, _ in action.parameters["replicas"]]
        if step.verb != "delete":
            put(tables, "$pre.node", [_node(port) for port in ports])
        members = {
            "$MULTICAST_NODE_ID": ports,
            "$MULTICAST_NODE_L1_XID_VALID": [True] * len(ports),
            "$MULTICAST_NODE_L1_XID": ports,
        }
        tables.write(step.verb, "$pre.mgid", [Row({"$MGID": key.field("number")}, members)])


def _node(port: int) -> Row:
    data = {"$MULTICAST_RID": INSTANCE, "$MULTICAST_LAG_ID": [], "$DEV_PORT": [port]}
    return Row({"$MULTICAST_NODE_ID": port}, data)
