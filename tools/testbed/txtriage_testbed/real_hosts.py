"""The testbed of real hosts. The controller runs here, and the switch is already running."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from txtriage_base.errors import InputError
from txtriage_control import Deployment, Host, target_of
from txtriage_testbed import programs, tuning
from txtriage_testbed.node import DETACH, Node, start_local_agent
from txtriage_testbed.placement import place
from txtriage_testbed.preflight import require_reachable
from txtriage_testbed.programs import Program
from txtriage_testbed.rdma import require_card
from txtriage_testbed.ssh import SshMachine, background_loop
from txtriage_testbed.testbed import Options, Testbed


class RealHosts(Testbed):
    def __init__(self, deployment: Deployment, nodes: dict[str, Node], here: Node) -> None:
        super().__init__(deployment, here.directory, nodes)
        self._here = here

    def _infrastructure(self, workload: str, options: Options) -> list[Program]:
        address = self.deployment.switch.address or ""
        return [programs.controller(self._here, self.deployment, address, ())]

    def _ticker(self, interval_us: int) -> Program | None:
        """A software switch takes its ticks from the server's port, which it trusts."""
        if target_of(self.deployment.switch).chip:
            return None
        cpus = place(self.server_node.machine.facts["cpus"], self.deployment.server.cpus).others
        return programs.ticker(self.server_node, self.deployment, interval_us, cpus)

    def _load_cpu(self, index: int) -> None:
        return None

    def _spread_receiving(self, cpus: Sequence[int]) -> None:
        narrowed = len(cpus) < len(set(self.deployment.server.cpus))
        if _dpdk_has_the_nic(self.deployment, self.server_node):
            if narrowed:
                raise InputError("`rss: off` needs the kernel's driver. DPDK always uses RSS.")
        elif self.deployment.server_host.tune:
            tuning.spread_receiving(self.server_node, cpus)
        elif narrowed:
            raise InputError("`rss: off` changes the server's NIC. Give its host `tune: true`.")


@contextmanager
def connect(deployment: Deployment, directory: Path) -> Iterator[RealHosts]:
    """Reach every host that has `ssh`, and check it. Nothing runs on them until `deploy`."""
    require_reachable(deployment)
    with ExitStack() as stack:
        loop = stack.enter_context(background_loop())
        nodes = {}
        for host in deployment.hosts:
            if host.ssh and host.interface:
                machine = stack.enter_context(closing(SshMachine(host, directory, loop)))
                nodes[host.name] = Node(host.name, machine, host.interface)
        for host in deployment.hosts:
            if node := nodes.get(host.name):
                prepare_host(node, host, deployment)
        argv = [*DETACH, sys.executable, "-m", "txtriage_testbed.agent", str(directory)]
        local = stack.enter_context(closing(start_local_agent("The controller's host", argv)))
        yield RealHosts(deployment, nodes, Node("localhost", local, environment=dict(os.environ)))


def prepare_host(node: Node, host: Host, deployment: Deployment) -> None:
    if host != deployment.server_host:
        _require_cpus(node, host.cpus)
        tuning.prepare_interface(node, host, 0)
        return
    _require_cpus(node, deployment.server.cpus)
    if not _dpdk_has_the_nic(deployment, node):
        tuning.prepare_interface(node, host, deployment.server.mtu)
    elif not target_of(deployment.switch).chip:
        raise InputError(
            f"There is no {node.interface} on host {host.name}, and a software switch gets its "
            "ticks through it. Name the interface, or give DPDK a driver that leaves it to the "
            "kernel too, such as mlx5 or af_xdp."
        )
    if deployment.server.transport == "rdma" and target_of(deployment.switch).chip:
        require_card(node)


def _dpdk_has_the_nic(deployment: Deployment, node: Node) -> bool:
    """A NIC that is bound to vfio-pci has no interface in the kernel. DPDK sets it up itself."""
    if deployment.server.transport != "dpdk" or not deployment.server.dpdk:
        return False
    return node.attempt("test", "-e", f"/sys/class/net/{node.interface}") is None


def _require_cpus(node: Node, cpus: Sequence[int]) -> None:
    available = node.machine.facts["cpus"]
    if missing := set(cpus) - set(available):
        raise InputError(
            f"Host {node.name} has no CPU {min(missing)}. Its CPUs are {available[0]} to "
            f"{available[-1]}: name some of them in the deployment's `cpus`."
        )
