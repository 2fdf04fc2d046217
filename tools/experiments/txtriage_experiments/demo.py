"""The demo: the paper's two workloads, with triaging off and on."""

from collections.abc import Mapping
from dataclasses import replace

from txtriage_control import Deployment
from txtriage_experiments.bench import Benchmark, Result, bench, metered
from txtriage_experiments.notes import varies_widely
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import rung
from txtriage_experiments.table import ABSENT, number
from txtriage_testbed.placement import with_workers
from txtriage_testbed.testbed import Launcher, Options
from txtriage_workloads import resolve

WORKLOADS = ("ycsb", "tpcc")
TITLES = {"ycsb": "YCSB: read or write one row", "tpcc": "TPC-C: orders and payments"}
MEANINGS = {
    "udp": "a packet for each request",
    "pipelined": "clients bundle, no triaging",
    "batch": "switch waits for full batches",
    "adaptive": "switch batches under load",
    "local": "no network at all",
}
RUNGS = tuple(MEANINGS)
RUNG_SECONDS = 2.5
# Latency is compared at this share of what plain UDP can do, for this share of the time.
EQUAL_LOAD = 0.25
EQUAL_LOAD_TIME = 0.4
UNSTEADY = "Speed varied widely, so these figures are rough. Is the machine busy?\n"


def demo_deployment() -> Deployment:
    """One worker on a core of its own."""
    return with_workers(Deployment(), 1)


def demo(
    launcher: Launcher, deployment: Deployment, seconds: float, progress: Progress
) -> dict[str, Result]:
    """Each workload's saturating result. Its `equal_load` is a result at one rate for all rungs."""
    results = {}
    for index, name in enumerate(WORKLOADS, 1):
        progress.prefix = f"[{index}/{len(WORKLOADS)}] {name}: "
        workload = resolve(name)
        benchmark = Benchmark([rung(one, deployment.policy, workload) for one in RUNGS], seconds)
        with metered(launcher, deployment, workload, Options(), progress) as meter:
            peak = bench(meter, workload, benchmark, progress)
            paced = replace(
                benchmark,
                rungs=[one for one in benchmark.rungs if one.policy],
                seconds=seconds * EQUAL_LOAD_TIME,
                rate=max(float(f"{EQUAL_LOAD * peak['rungs']['udp']['txn_per_s']:.2g}"), 1),
            )
            results[name] = peak | {"equal_load": bench(meter, workload, paced, progress)}
    return results


def summary_rows(result: Result) -> list[list[str]]:
    """A heading, then a row for each rung."""
    paced = result["equal_load"]
    latency = f"median latency\nat {number(paced['setup']['rate'])}/s"
    rows = [["rung", "", "txn/s", "gain", latency]]
    for name, found in result["rungs"].items():
        gain = f"{found['gain']['median']:.1f}x" if found["gain"] else ABSENT
        p50 = paced["rungs"].get(name, {}).get("p50_us")
        rate = float(f"{found['txn_per_s']:.3g}")
        rows.append([name, MEANINGS[name], number(rate), gain, f"{p50:,.0f} us" if p50 else ABSENT])
    return rows


def setting(results: Mapping[str, Result]) -> str:
    """What a reader must know of the machine and the clients."""
    setups = [result["setup"] for result in results.values()]
    depths = sorted({one["in_flight"] // one["clients"] for one in setups})
    rungs = [one for result in results.values() for one in result["rungs"].values()]
    return (UNSTEADY if any(map(varies_widely, rungs)) else "") + (
        f"Emulated on this machine, with one server core. {setups[0]['clients']} clients with "
        f"{' or '.join(map(str, depths))} requests in flight each ran inside the switch's "
        "process.\nFor ordinary clients on sockets: txtriage bench ycsb --socket-clients"
    )
