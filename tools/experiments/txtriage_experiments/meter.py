"""Measures slices on a running deployment. Every experiment is built from these."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from txtriage_base.errors import InputError, TxtriageError
from txtriage_base.management import Message
from txtriage_control import Deployment, Host, Member, Policy
from txtriage_experiments.clients import CLIENT_WINDOW, ClientClass
from txtriage_experiments.rungs import Rung
from txtriage_experiments.slices import Load, Slice, group, slice_of_runs
from txtriage_testbed.node import Node
from txtriage_testbed.placement import worker_cpus
from txtriage_testbed.testbed import Testbed

Key = TypeVar("Key", bound=Hashable)

SLICE_SECONDS = 0.25
FEWEST_ROUNDS = 3
MOST_ROUNDS = 200
WARM_UP_SECONDS = 0.05
WORKER_COUNTERS = ("transactions", "packets", "on_core_packets", "batches", "aborts")
LOCAL_COUNTERS = ("transactions", "rolled_back", "aborts", "cpu_seconds")


class Meter:
    """Loads the server from in-memory ports if the deployment has any, and else from sockets."""

    def __init__(self, testbed: Testbed, seed: int = 1, *, sockets: bool = False) -> None:
        self.testbed = testbed
        in_memory = [name for name, host in testbed.loads.items() if host.kind == "memory"]
        on_sockets = [name for name in testbed.loads if name not in in_memory]
        self.generators = on_sockets if sockets or not in_memory else in_memory
        if not self.generators:
            raise TxtriageError("The deployment has no host for such clients. Add one to `hosts`.")
        self.client_kind = client_kind(testbed.loads[self.generators[0]])
        self._random = random.Random(seed)
        self._connected: dict[str, int] = {}
        self._applied: Policy | None = None

    def connect(self, clients: int) -> None:
        """Have this many clients, all known to the switch."""
        self._connect(
            dict(zip(self.generators, _divide(clients, len(self.generators)), strict=True))
        )

    def connect_for(self, load: Load) -> None:
        """Connect those of a load's clients that are not yet."""
        wanted = {name: share["clients"] for name, share in self._shares_of(load).items()}
        if short := {name: n for name, n in wanted.items() if n > self._connected.get(name, 0)}:
            self._connect(short)

    def hosts_of(self, load: Load) -> list[Host]:
        """The host of each load generator that a load uses."""
        return [self.testbed.loads[name] for name in self._shares_of(load)]

    def time_stages(self, on: bool) -> None:
        """Have the server take timestamps, for a breakdown of latency. They cost it a little."""
        for member in self.testbed.primaries():
            self.testbed.call(member.name, "configure", breakdown=on)

    def measure(self, rung: Rung, load: Load, seconds: float) -> Slice:
        with _off_the_servers_cpus(self.testbed.deployment):
            return self._measure(rung, load, seconds)

    def _measure(self, rung: Rung, load: Load, seconds: float) -> Slice:
        if rung.policy is None:
            return self._measure_local(seconds)
        self.connect_for(load)
        if rung.policy != self._applied:
            self.testbed.apply(rung.policy)
            self._applied = rung.policy
        common = {
            "seconds": seconds,
            "warmup_seconds": WARM_UP_SECONDS,
            "pipelined": rung.pipelined,
        }
        requests = {name: common | share for name, share in self._shares_of(load).items()}
        # The clocks are read innermost, so that reading the other counters is not on them.
        primaries = self.testbed.primaries()
        before = self._counters(primaries) | self._clocks(primaries)
        started = time.monotonic()
        runs = self.testbed.call_each("run", requests)
        elapsed = time.monotonic() - started
        after = self._clocks(primaries) | self._counters(primaries)
        self.testbed.check()
        moved = _difference(after, before)
        generators = (run["busy_share"] * elapsed for run in runs.values())
        moved["load_busy_seconds_each"] = max([*group(moved, "switch_busy").values(), *generators])
        by_class = {
            one.name: slice_of_runs(
                [runs[n] for n in self._generators_of(one) if n in runs], seconds
            )
            for one in load.classes
        }
        whole = slice_of_runs(runs.values(), seconds)
        return replace(whole, moved=moved, moved_seconds=elapsed, by_class=by_class)

    def interleave(
        self,
        points: Mapping[Key, tuple[Rung, Load]],
        seconds: float,
        on_slice: Callable[[Key, float], None] = lambda key, seconds: None,
    ) -> dict[Key, list[Slice]]:
        """Measure each point for `seconds` in all: one slice of each per round, shuffled."""
        slices: dict[Key, list[Slice]] = {key: [] for key in points}
        for key, length in self.schedule(list(points), seconds):
            slices[key].append(self.measure(*points[key], length))
            on_slice(key, length)
        return slices

    def schedule(
        self, keys: Sequence[Key], seconds: float, rounds: int | None = None
    ) -> Iterator[tuple[Key, float]]:
        """The slices of `interleave`: whose each is, and how long."""
        rounds = rounds or min(max(round(seconds / SLICE_SECONDS), FEWEST_ROUNDS), MOST_ROUNDS)
        for _ in range(rounds):
            for key in self._random.sample(keys, len(keys)):
                yield key, seconds / rounds

    def _connect(self, counts: Mapping[str, int]) -> None:
        if security := self.testbed.deployment.security:
            security.require_client()
        self.testbed.call_each("connect", {name: {"clients": n} for name, n in counts.items()})
        self.testbed.sync()
        self._connected |= counts

    def _measure_local(self, seconds: float) -> Slice:
        primaries = self.testbed.primaries()
        request = {"seconds": seconds, "seed": self._random.getrandbits(31)}
        runs = self.testbed.call_each("local", {one.name: request for one in primaries}).values()
        run: Message = {
            **{key: sum(one[key] for one in runs) for key in LOCAL_COUNTERS},
            "seconds": sum(one["seconds"] for one in runs) / len(runs),
            "mix": {
                name: sum(one["mix"][name] for one in runs) for name in next(iter(runs))["mix"]
            },
        }
        # The workers time themselves. The CPUs' clocks would also count generating the requests.
        workers = sum(len(cpus) for _, cpus in self._cpus_of(primaries))
        return Slice(
            txn_per_s=run["transactions"] / run["seconds"],
            seconds=run["seconds"],
            outcomes=Counter(completed=run["transactions"], rolled_back=run["rolled_back"]),
            mix=Counter(run["mix"]),
            moved={
                "transactions": run["transactions"],
                "aborts": run["aborts"],
                "server_busy_seconds": run["cpu_seconds"],
                "worker_seconds": run["cpu_seconds"],
                "server_busy_seconds_each": run["cpu_seconds"] / workers,
            },
            moved_seconds=run["seconds"],
            by_procedure={
                name: Slice(
                    n / run["seconds"], run["seconds"], Counter(completed=n), Counter({name: n})
                )
                for name, n in run["mix"].items()
                if n
            },
        )

    def _shares_of(self, load: Load) -> dict[str, Message]:
        """What each load generator is to run."""
        if not load.classes:
            return _shared_out(load, self.generators)
        shares = {}
        for one in load.classes:
            own = Load(one.clients, 0 if one.rate else one.in_flight or one.clients, one.rate)
            manner: Message = {"priority": one.priority} | ({"mix": one.mix} if one.mix else {})
            for name, share in _shared_out(own, self._generators_of(one)).items():
                shares[name] = share | manner
        return shares

    def _generators_of(self, one: ClientClass) -> list[str]:
        if found := [name for name, host in self.testbed.loads.items() if host.name == one.name]:
            return found
        raise InputError(f"The class {one.name} has no host. Name it when the deployment starts.")

    def _cpus_of(self, members: Sequence[Member]) -> list[tuple[Node, set[int]]]:
        """Their workers' CPUs on each machine. One that servers share is there once."""
        machines: dict[Hashable, tuple[Node, set[int]]] = {}
        for member in members:
            node = self.testbed.node_of(member)
            machines.setdefault(node.machine, (node, set()))[1].update(member.settings.cpus)
        return list(machines.values())

    def _clocks(self, primaries: Sequence[Member]) -> dict[str, float]:
        machines = self._cpus_of(primaries)
        busy = sum(node.busy_seconds(list(cpus)) for node, cpus in machines)
        return {
            "server_busy_seconds": busy,
            "server_busy_seconds_each": busy / sum(len(cpus) for _, cpus in machines),
            "worker_seconds": sum(self.testbed.worker_seconds(one.name) for one in primaries),
            **self._switch_clocks(),
        }

    def _switch_clocks(self) -> dict[str, float]:
        testbed, switch = self.testbed, self.testbed.deployment.switch
        if "switch" not in testbed.programs:
            return {}
        if not testbed.programs["switch"].managed:
            # It does little but run its pipeline, on the CPUs of the load generators.
            busy = testbed.programs["switch"].node.busy_seconds([switch.cpu])
            return {"pipeline_seconds": testbed.cpu_seconds("switch"), "switch_busy.all": busy}
        # Its threads poll, so only they know when they had work.
        status = testbed.call("switch", "status")
        return {
            "pipeline_seconds": status["pipeline_ns"] / 1e9,
            "switch_busy.packets": status["busy_ns"] / 1e9,
        } | {f"switch_busy.{one['port']}": one["thread_busy_ns"] / 1e9 for one in status["ports"]}

    def _counters(self, primaries: Sequence[Member]) -> dict[str, float]:
        switch: dict[str, Any] = self.testbed.call("controller", "status")["counters"]
        workers = [w for one in primaries for w in self.testbed.call(one.name, "status")["workers"]]
        counters = {name: sum(worker[name] for worker in workers) for name in WORKER_COUNTERS}
        if self.testbed.deployment.server.hot_reads:
            counters["hot_hits"] = sum(worker["hot_hits"] for worker in workers)
        for stage in workers[0]["breakdown"]:
            counters[f"stages.{stage}"] = sum(worker["breakdown"][stage] for worker in workers)
        return counters | {
            f"{counter}.{label}": count
            for counter in ("ways", "drains", "drops")
            for label, count in switch.get(counter, {}).items()
            if label != "none"
        }


@contextmanager
def _off_the_servers_cpus(deployment: Deployment) -> Iterator[None]:
    """This process must not count as the server's work."""
    allowed = os.sched_getaffinity(0)
    if deployment.is_emulated:
        os.sched_setaffinity(0, allowed - set(worker_cpus(deployment)) or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def client_kind(host: Host) -> str:
    return "in-memory ports" if host.kind == "memory" else "sockets"


def _shared_out(load: Load, generators: Sequence[str]) -> dict[str, Message]:
    used = generators[: min(load.clients, load.in_flight or load.clients)]
    clients, in_flight = _divide(load.clients, len(generators)), _divide(load.in_flight, len(used))
    return {
        name: {"clients": clients[index]}
        | (
            {"rate": load.rate / len(used), "together": load.together}
            if load.rate
            else {"in_flight": min(in_flight[index], clients[index] * CLIENT_WINDOW)}
        )
        for index, name in enumerate(used)
    }


def _divide(total: int, parts: int) -> Sequence[int]:
    return [total // parts + (index < total % parts) for index in range(parts)]


def _difference(after: Mapping[str, float], before: Mapping[str, float]) -> dict[str, float]:
    return {name: value - before.get(name, 0) for name, value in after.items()}
