"""Starts the nodes of an emulated Valkey Cluster, and makes a cluster of them."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from txtriage_base.errors import InputError, TxtriageError
from txtriage_base.installed import installed
from txtriage_control import Deployment, Member
from txtriage_control.model.valkey import Valkey
from txtriage_testbed.node import Node
from txtriage_testbed.processes import Processes
from txtriage_testbed.programs import Program, socket_on, valkey_name

PORT = 6379
SLOTS = 16384
PATIENCE_SECONDS = 120
POLL_SECONDS = 0.05
# Only the emulation's hosts can reach a node, and none should wait long for a failover. Without a
# log, a primary that is restarted before one would come back empty, and empty its replicas.
SETTINGS = {
    "appendonly": "yes",
    "protected-mode": "no",
    "save": "",
    "cluster-node-timeout": "2000",
    "cluster-require-full-coverage": "no",
    "cluster-allow-replica-migration": "no",
    "repl-diskless-sync-delay": "0",
}


@dataclass(frozen=True)
class ValkeyNode:
    """A node that the testbed runs beside a server. `name` is its process's."""

    name: str
    host: Node
    ip: str
    cli: str

    @classmethod
    def beside(cls, member: Member, host: Node, section: Valkey) -> "ValkeyNode":
        return cls(valkey_name(member), host, str(member.ip), find_programs(section)[1])

    def ask(self, *words: object) -> str:
        """Run a command, and raise if the answer is an error."""
        socket = socket_on(self.host, self.name)
        return self.host.run(self.cli, "-e", "-s", socket, *map(str, words)).strip()

    def fields(self, *words: str) -> dict[str, str]:
        """Of INFO or CLUSTER INFO."""
        return dict(line.split(":", 1) for line in self.ask(*words).splitlines() if ":" in line)


def find_programs(section: Valkey) -> tuple[str, str]:
    """Return the paths of the server and of its command-line client."""
    wanted = [section.program] if section.program else ["valkey-server", "redis-server"]
    if not (server := next(filter(None, map(shutil.which, wanted)), None)):
        raise InputError(
            f"There is no {' or '.join(wanted)}. Install your system's or conda-forge's package "
            "valkey-server, or give its path as `valkey.program`."
        )
    folder = Path(server).absolute().parent
    clients = [f"{folder}/valkey-cli", f"{folder}/redis-cli", "valkey-cli", "redis-cli"]
    if not (cli := next(filter(None, map(shutil.which, clients)), None)):
        raise InputError(f"There is no valkey-cli or redis-cli beside {server}, or on PATH.")
    return str(Path(server).absolute()), cli


def require_valkey(deployment: Deployment) -> None:
    """Refuse an emulation that cannot work on this machine, before anything is started."""
    if not deployment.valkey:
        return
    try:
        installed("bin/txtriage-valkey")
    except TxtriageError:
        raise InputError(
            "txtriage-valkey was not built. Install libhiredis-dev, and build txtriage again."
        ) from None
    for member in deployment.members:
        if not (given := member.settings.valkey_node):
            find_programs(deployment.valkey)
        elif not Path(given).is_socket():
            raise InputError(
                f"{member.host.name}: {given} is not a socket. An emulated host has a network of "
                "its own, so `valkey_node` must be the node's `unixsocket`."
            )


def start_nodes(
    processes: Processes, deployment: Deployment, hosts: dict[str, Node], members: Sequence[Member]
) -> None:
    """Start the nodes of these members, unless they exist."""
    if not (section := deployment.valkey) or members[0].settings.valkey_node:
        return
    for member in members:
        node = ValkeyNode.beside(member, hosts[member.host.name], section)
        processes.launch(_program(node, member, section))
    for member in members:
        processes.wait_ready(valkey_name(member))


def gather_nodes(processes: Processes, deployment: Deployment, hosts: dict[str, Node]) -> None:
    """Make a cluster of the started nodes, once the switch forwards. A later one gets no slots."""
    section = deployment.valkey
    if not section or not section.cluster or deployment.members[0].settings.valkey_node:
        return
    ended = {name for name, code in processes.exit_codes().items() if code is not None}
    members = [one for one in deployment.members if not ended & {one.name, valkey_name(one)}]
    nodes = [ValkeyNode.beside(one, hosts[one.host.name], section) for one in members]
    wait_until(processes, "load its data", lambda: all(map(_has_loaded, nodes)))
    # A node with a data directory may remember a cluster.
    new = [node for node in nodes if _is_new(node)]
    if new == nodes:
        _form(processes, new, section.replicas)
    else:
        _join(processes, new, [node for node in nodes if node not in new])
        # For its first seconds a node says that the cluster is down, and refuses to take slots.
        wait_until(processes, "take in its new nodes", lambda: all(map(_is_up, new)))

    def adapters_agree() -> bool:
        first, *others = (processes.call(one.name, "roster")["roster"] for one in members)
        return len(first["servers"]) == len(members) and all(one == first for one in others)

    wait_until(processes, "introduce its adapters to each other", adapters_agree)


def wait_until(processes: Processes, what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        processes.check()
        if time.monotonic() > deadline:
            raise TxtriageError(f"The Valkey Cluster did not {what} in {PATIENCE_SECONDS} s.")
        time.sleep(POLL_SECONDS)


def _program(node: ValkeyNode, member: Member, section: Valkey) -> Program:
    if directory := member.settings.data_dir:
        directory.mkdir(parents=True, exist_ok=True)
    values = (
        SETTINGS
        | section.settings
        | {
            "bind": node.ip,
            "port": str(PORT),
            "unixsocket": socket_on(node.host, node.name),
            "dir": str(directory.absolute() if directory else node.host.directory),
            "dbfilename": f"{node.name}.rdb",
            "appenddirname": f"{node.name}.aof",
            "cluster-enabled": "yes" if section.cluster else "no",
            "cluster-config-file": f"{node.name}.nodes",
            "cluster-announce-ip": node.ip,
        }
    )
    # Settings may hold a password, which a command line would show.
    lines = [f'{name} "{_escaped(value)}"\n' for name, value in values.items()]
    argv = [find_programs(section)[0], node.host.write(f"{node.name}.conf", "".join(lines))]
    return Program(node.name, node.host, argv, member.settings.cpus, managed=True)


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _has_loaded(node: ValkeyNode) -> bool:
    return node.fields("INFO", "persistence")["loading"] == "0"


def _is_new(node: ValkeyNode) -> bool:
    info = node.fields("CLUSTER", "INFO")
    return (info["cluster_known_nodes"], info["cluster_slots_assigned"]) == ("1", "0")


def _is_up(node: ValkeyNode) -> bool:
    return node.fields("CLUSTER", "INFO")["cluster_state"] == "ok"


def _form(processes: Processes, nodes: Sequence[ValkeyNode], replicas: int) -> None:
    """`valkey-cli --cluster create` takes no fewer than three primaries, and picks them itself."""
    count = len(nodes) // (1 + replicas)
    for number, node in enumerate(nodes):
        node.ask("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        if number < count:
            first, end = (round(SLOTS * edge / count) for edge in (number, number + 1))
            node.ask("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
    _join(processes, nodes, [])
    ids = [node.ask("CLUSTER", "MYID") for node in nodes[:count]]
    for number, node in enumerate(nodes[count:]):
        node.ask("CLUSTER", "REPLICATE", ids[number % count])

    def is_in_sync(node: ValkeyNode) -> bool:
        return node.fields("INFO", "replication").get("master_link_status") == "up"

    def is_settled(node: ValkeyNode) -> bool:
        followers = node.ask("CLUSTER", "NODES").count("slave")
        return followers == len(nodes) - count and _is_up(node)

    wait_until(processes, "bring its replicas in sync", lambda: all(map(is_in_sync, nodes[count:])))
    wait_until(processes, "agree on its slots", lambda: all(map(is_settled, nodes)))


def _join(processes: Processes, new: Sequence[ValkeyNode], old: Sequence[ValkeyNode]) -> None:
    """Gossip alone would take seconds to introduce them all."""
    for number, node in enumerate(new):
        for other in (*old, *new[:number]):
            node.ask("CLUSTER", "MEET", other.ip, PORT)
    ids = [node.ask("CLUSTER", "MYID") for node in (*old, *new)]

    def knows_all(node: ValkeyNode) -> bool:
        known = node.ask("CLUSTER", "NODES")
        return all(one in known for one in ids)

    wait_until(processes, "meet", lambda: all(map(knows_all, (*new, *old))))
