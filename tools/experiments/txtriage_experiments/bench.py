"""The benchmark: several rungs on one deployment, in interleaved slices."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from json import loads
from typing import Any

from txtriage_base.errors import TxtriageError
from txtriage_base.management import RefusedError
from txtriage_control import Deployment, target_of
from txtriage_experiments.meter import Meter
from txtriage_experiments.notes import notes
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import LOCAL, Rung
from txtriage_experiments.slices import DEFAULT_CLIENTS, Load, Slice
from txtriage_experiments.summary import limited_by, summarise
from txtriage_testbed.placement import log_cpus, switch_cpus
from txtriage_testbed.testbed import Launcher, Options, Testbed, running
from txtriage_workloads import Workload

Result = dict[str, Any]

CLIENT_WINDOW = 32
BATCHES_IN_FLIGHT = 4
# The server and the load side must both have work while the other has the rest.
FEWEST_IN_FLIGHT_PER_WORKER = 1024
# A saturating run spends this share of its time in an open loop, at this share of its throughput.
LATENCY_TIME = 0.25
LATENCY_LOAD = 0.8
CHECK_SECONDS = 600


@dataclass(frozen=True)
class Benchmark:
    """`seconds` is measured time for each rung. With no `rate` it saturates the server."""

    rungs: Sequence[Rung]
    seconds: float = 4
    clients: int = DEFAULT_CLIENTS
    in_flight: int | None = None
    rate: float | None = None
    seed: int = 1
    breakdown: bool = False


@contextmanager
def _off_the_servers_cpus(deployment: Deployment) -> Iterator[None]:
    """This process must not count as the server's work."""
    allowed = os.sched_getaffinity(0)
    if deployment.is_emulated:
        os.sched_setaffinity(0, allowed - set(deployment.server.cpus) or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def metered(
    launcher: Launcher,
    deployment: Deployment,
    workload: Workload,
    options: Options,
    progress: Progress,
    *,
    sockets: bool = False,
) -> Iterator[Meter]:
    """Run a deployment for the length of the block, ready to be measured."""
    with (
        running(launcher, deployment, workload.json, options, progress.step) as testbed,
        _off_the_servers_cpus(deployment),
    ):
        yield Meter(testbed, options.seed, sockets=sockets)


def bench(meter: Meter, workload: Workload, benchmark: Benchmark, progress: Progress) -> Result:
    """Measure every rung, check the database, and return the JSON result."""
    testbed, rungs = meter.testbed, benchmark.rungs
    plans = {one.name: testbed.apply(one.policy, dry_run=True) for one in rungs if one.policy}
    in_flight = benchmark.in_flight or in_flight_for(
        testbed, list(plans.values()), benchmark.clients
    )
    load = Load(benchmark.clients, 0 if benchmark.rate else in_flight, benchmark.rate)
    progress.step(f"Connecting {load.clients:,} clients")
    meter.connect(load.clients)
    slices, open_loop = _measure(meter, benchmark, load, progress)
    progress.step("Checking the database")
    verdict = check_database(testbed)

    names = [one.name for one in rungs]
    baseline = "udp" if "udp" in names else next((n for n in names if n != LOCAL), LOCAL)
    summaries = {name: summarise(slices[name], open_loop[name], slices[baseline]) for name in names}
    for one in rungs:
        summary = summaries[one.name]
        limit = "server" if not one.policy else "offered rate" if load.rate else limited_by(summary)
        summary["limited_by"] = limit
        summary["policy"] = one.policy and one.policy.model_dump(mode="json")
        summary["queues"] = plans[one.name]["queues"] if one.policy else []
    result = {
        "rungs": summaries,
        "baseline": baseline,
        "consistent": verdict["consistent"],
        "violations": verdict["violations"],
        "setup": _setup(meter, workload, benchmark, load)
        | {"rounds": len(slices[baseline]), "batch": _batch_sizes(plans)},
    }
    planners = [note for plan in plans.values() for note in plan["notes"]]
    return result | {"notes": list(dict.fromkeys([*notes(result), *planners]))}


def in_flight_for(testbed: Testbed, plans: Sequence[Mapping[str, Any]], clients: int) -> int:
    """Enough to fill the queues of the most demanding plan. Every rung gets the same."""
    if most := target_of(testbed.deployment.switch).most_in_flight:
        return min(most, clients * CLIENT_WINDOW)
    slots = max((sum(queue["batch_size"] for queue in plan["queues"]) for plan in plans), default=0)
    fewest = FEWEST_IN_FLIGHT_PER_WORKER * len(testbed.deployment.server.cpus)
    return min(max(BATCHES_IN_FLIGHT * slots, fewest, clients), clients * CLIENT_WINDOW)


def _measure(
    meter: Meter, benchmark: Benchmark, load: Load, progress: Progress
) -> tuple[dict[str, list[Slice]], dict[str, list[Slice]]]:
    """Return the slices for throughput, and those for latency."""
    points = {one.name: (one, load) for one in benchmark.rungs}
    progress.step(f"Measuring {', '.join(points)}", total=benchmark.seconds * len(points))
    for point in points.values():
        _warm_up(meter, *point)
    if load.rate:
        meter.time_stages(benchmark.breakdown)
        slices = meter.interleave(points, benchmark.seconds, lambda _, s: progress.advance(s))
        return slices, slices
    saturated: dict[str, list[Slice]] = {name: [] for name in points}
    paced: dict[str, list[Slice]] = {name: [] for name in points}
    for name, seconds in meter.schedule(list(points), benchmark.seconds * (1 - LATENCY_TIME)):
        rung, latency_seconds = points[name][0], seconds * LATENCY_TIME / (1 - LATENCY_TIME)
        saturated[name].append(peak := meter.measure(rung, load, seconds))
        # A machine's speed can change within a second, so only the last slice says what 80% is.
        if rung.policy and peak.txn_per_s:
            open_loop = replace(load, in_flight=0, rate=LATENCY_LOAD * peak.txn_per_s)
            meter.time_stages(benchmark.breakdown)
            paced[name].append(meter.measure(rung, open_loop, latency_seconds))
            meter.time_stages(False)
        progress.advance(seconds + latency_seconds)
    return saturated, paced


def _warm_up(meter: Meter, rung: Rung, load: Load) -> None:
    """Fault in the memory that a rung uses, and find out early if it does not work at all."""
    outcomes = meter.measure(rung, load, 0.1).outcomes
    if not outcomes["completed"] and outcomes["unknown"] + outcomes["failed"]:
        drops = meter.testbed.call("controller", "status")["counters"]["drops"]
        raise TxtriageError(
            f"No transaction completed on rung {rung.name}: {outcomes['failed']} failed and "
            f"{outcomes['unknown']} had no answer. The switch's drops: {drops}."
        )


def check_database(testbed: Testbed) -> Mapping[str, Any]:
    try:
        return testbed.call("server", "check", seconds=CHECK_SECONDS)
    except RefusedError:
        if not testbed.deployment.server.command:
            raise
        return {"consistent": None, "violations": []}  # A user's server may have no checker.


def _batch_sizes(plans: Mapping[str, Mapping[str, Any]]) -> str:
    sizes = {queue["batch_size"] for plan in plans.values() for queue in plan["queues"]}
    return ", ".join(map(str, sorted(sizes))) or "none"


def _setup(meter: Meter, workload: Workload, benchmark: Benchmark, load: Load) -> Result:
    testbed, options = meter.testbed, loads(workload.json)
    deployment, machine = testbed.deployment, testbed.server_node.machine.facts
    software = deployment.is_emulated
    switch, log = switch_cpus(deployment), log_cpus(machine["cpus"], deployment)
    socket_generators = len(meter.generators) if meter.client_kind == "sockets" else 0
    return {
        "version": next((one.version for one in distributions(name="txtriage")), None),
        "workload": workload.name,
        "workload_options": options,
        "args": options.get("args", "real"),
        "switch": deployment.switch.target,
        "limits": deployment.switch.limits or deployment.switch.target,
        "program": deployment.switch.program and str(deployment.switch.program),
        "emulated": software,
        "transport": deployment.server.transport,
        "durable": deployment.server.data_dir is not None,
        "on_conflict": deployment.server.on_conflict,
        "mtu": deployment.server.mtu,
        "workers": len(deployment.server.cpus),
        "worker_cpus": list(deployment.server.cpus),
        "log_cpus": log,
        "busy_threads": len(deployment.server.cpus)
        + bool(log)
        + len(switch)
        + software * socket_generators,
        "workers_share_cpus": not set(deployment.server.cpus).isdisjoint(switch),
        "cpus": len(machine["cpus"]),
        "cpu_model": machine["cpu_model"],
        "kernel": machine["kernel"],
        "client_kind": meter.client_kind,
        "clients": load.clients,
        "in_flight": load.in_flight or None,
        "rate": load.rate,
        "latency_load": None if load.rate else LATENCY_LOAD,
        "seconds": benchmark.seconds,
        "seed": benchmark.seed,
    }
