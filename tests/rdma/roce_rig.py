"""A deployment whose server is on a real RoCE stack, at the end of a cable that can misbehave.

h1, h2 --- embedded switch --- cable --- veth or tap --- Soft-RoCE and NetSilo
"""

import asyncio
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rig.waiting import wait_for
from txtriage_base import management
from txtriage_base.management import Message
from txtriage_control import Deployment, Policy
from txtriage_mininet.emulation import Emulation, emulate, server_address
from txtriage_mininet.rdma import guest, soft_roce
from txtriage_mininet.rdma.kernel import unpack_kernel
from txtriage_testbed import programs
from txtriage_testbed.node import Node
from txtriage_testbed.programs import Program, socket_on
from txtriage_testbed.rdma import NoRdmaError
from txtriage_testbed.testbed import Options
from txtriage_workloads import Workload, resolve

WORKERS = 2
CLIENTS_PER_HOST = 4
PATIENCE_SECONDS = 120
FULL = Policy(rdma="full")

# An emulated CPU may stall for long. A client that lost patience would go round the switch.
SERVER_FLAGS = ("--max-wait-ms", "60000", "--idle-timeout-ms", "600000")
LOAD_FLAGS = ("--timeout-seconds", str(PATIENCE_SECONDS))


class Rig:
    def __init__(self, testbed: Emulation, stack: str) -> None:
        self.testbed = testbed
        self.stack = stack
        self._serving: tuple[str, ...] = ()

    def serve(self, name: str, *flags: str, **options: Any) -> Workload:
        """Have NetSilo serve a workload with these flags. The switch and controller stay up."""
        testbed, workload = self.testbed, resolve(name, workers=WORKERS, **options)
        if self._serving == (workload.json, *flags):
            return workload
        self._serving = ()
        for process in [*testbed.loads, "server"]:
            testbed.stop(process)
        self._launch(
            programs.server(testbed.server_node, testbed.deployment, workload.json),
            *SERVER_FLAGS,
            *flags,
        )
        for seed, (load, host) in enumerate(testbed.loads.items()):
            node, deployment = testbed.nodes[host.name], testbed.deployment
            program = programs.socket_load(load, node, deployment, workload.json, seed, None)
            self._launch(program, *LOAD_FLAGS)
        self.await_queue_pairs()
        self._serving = (workload.json, *flags)
        return workload

    def faults(self, **faults: Any) -> None:
        """Also starts the cable's counts again."""
        self.testbed.call("cable", "faults", **faults)

    def frames(self) -> Message:
        return self.testbed.call("cable", "counts")

    def load(self, transactions: int) -> Counter[str]:
        """Run the workload from both hosts until so many have completed. Return the outcomes."""
        self._each_load("connect", clients=CLIENTS_PER_HOST, seconds=PATIENCE_SECONDS)
        self.testbed.sync()
        outcomes: Counter[str] = Counter()

        def run() -> bool:
            for reply in self._each_load("run", seconds=1, warmup_seconds=0, in_flight=16):
                outcomes.update({key: reply[key] for key in ("completed", "failed", "unknown")})
            return outcomes["completed"] >= transactions

        wait_for(run, f"{transactions} transactions to complete")
        return outcomes

    def post(self, **order: Any) -> Message:
        """Run ledger_client.py on h1, and return what it saw."""
        node, deployment = self.testbed.nodes["h1"], self.testbed.deployment
        report = self.testbed.directory / "ledger.json"
        order |= {
            "server": str(deployment.server_host.ip),
            "controller": str(self.testbed.socket("controller")),
            "report": str(report),
        }
        script = Path(__file__).with_name("ledger_client.py")
        self.testbed.launch(Program("ledger", node, [node.python, str(script), json.dumps(order)]))
        self.testbed.join("ledger", 2 * PATIENCE_SECONDS)
        return dict(json.loads(report.read_text()))

    def counts(self) -> Counter[str]:
        """The server's counters, summed over its workers, and the switch's as `way_<label>`."""
        counts: Counter[str] = Counter()
        for worker in self.testbed.call("server", "status")["workers"]:
            counts.update({key: n for key, n in worker.items() if isinstance(n, int)})
            counts.update(worker["drops"])
        ways = self.testbed.call("controller", "status")["counters"]["ways"]
        counts.update({f"way_{label}": count for label, count in ways.items()})
        return counts

    def violations(self) -> list[str]:
        return list(self.testbed.call("server", "check", seconds=PATIENCE_SECONDS)["violations"])

    def queue_pairs(self) -> list[Message | None]:
        async def first_event() -> Message:
            async with aclosing(management.stream(self.testbed.socket("server"), "watch")) as news:
                return await anext(news)

        return [worker["rdma"] for worker in asyncio.run(first_event())["workers"]]

    def await_queue_pairs(self) -> None:
        wait_for(lambda: all(self.queue_pairs()), "every worker to announce a queue pair")
        self.testbed.sync()

    def _launch(self, program: Program, *flags: str) -> None:
        self.testbed.launch(replace(program, argv=[*program.argv, *flags]))
        self.testbed.wait_ready(program.name)

    def _each_load(self, op: str, **fields: Any) -> list[Message]:
        return list(self.testbed.call_each(op, dict.fromkeys(self.testbed.loads, fields)).values())


@contextmanager
def rig_in(
    directory: Path, cache: Path, kernel_package: Path | None, *, force_guest: bool
) -> Iterator[Rig]:
    # The cable takes the server's place in the network, which so needs no RDMA itself.
    network = Deployment.of({"hosts": ["server", "h1", "h2"], "switch": {"tick": "5ms"}})
    with emulate(network, directory) as testbed, ExitStack() as guests:
        near, address = testbed.server_node, server_address(network)
        near.run("ip", "address", "flush", "dev", near.interface)
        server = None if force_guest else _on_this_kernel(near, network, address)
        far, stack = "veth0", f"this machine, Linux {os.uname().release}"
        if server is None:
            far, kernel = "tap0", unpack_kernel(cache, kernel_package)
            near.run("ip", "tuntap", "add", far, "mode", "tap")
            server = guests.enter_context(guest.booted(testbed, kernel, far, address))
            stack = f"a QEMU guest, Linux {server.machine.facts['kernel']}"
        _lay_cable(testbed, near, far)

        cpus = (server.machine.facts["cpus"][-1],) * WORKERS
        settings = network.server.but(transport="rdma", cpus=cpus)
        testbed.deployment = network.but(server=settings, policy=FULL)
        testbed.nodes[near.name] = server
        testbed.deploy(resolve("ledger", workers=WORKERS).json, Options(), lambda _: None)
        yield Rig(testbed, stack)


def _on_this_kernel(near: Node, network: Deployment, address: str) -> Node | None:
    near.run("ip", "link", "add", "veth0", "type", "veth", "peer", "name", "veth1")
    near.run("ethtool", "-K", "veth1", "tx", "off", "tso", "off", "gso", "off")
    with suppress(NoRdmaError):
        return soft_roce.lift(replace(near, interface="veth1"), network, address)
    near.run("ip", "link", "delete", "veth0")
    return None


def _lay_cable(testbed: Emulation, near: Node, far: str) -> None:
    near.run("ip", "link", "set", far, "mtu", str(testbed.deployment.server.mtu), "up")
    module, ends = "txtriage_mininet.rdma.cable", (near.interface, far)
    argv = [sys.executable, "-m", module, *ends, socket_on(near, "cable")]
    testbed.launch(Program("cable", near, argv, managed=True))
    testbed.wait_ready("cable")
