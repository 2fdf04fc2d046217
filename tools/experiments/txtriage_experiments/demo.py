"""The demo: the paper's two workloads, with triaging off and on."""

from txtriage_control import Deployment
from txtriage_experiments.bench import Benchmark, Result, bench, metered
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import rung
from txtriage_testbed.placement import with_workers
from txtriage_testbed.testbed import Launcher, Options
from txtriage_workloads import resolve

WORKLOADS = ("ycsb", "tpcc")
RUNGS = ("local", "udp", "batch", "adaptive")
RUNG_SECONDS = 2.5


def demo_deployment() -> Deployment:
    """One worker on a core of its own."""
    return with_workers(Deployment(), 1)


def demo(
    launcher: Launcher, deployment: Deployment, seconds: float, progress: Progress
) -> dict[str, Result]:
    results = {}
    for number, name in enumerate(WORKLOADS, 1):
        progress.prefix = f"[{number}/{len(WORKLOADS)}] {name}: "
        workload = resolve(name)
        benchmark = Benchmark([rung(one, deployment.policy, workload) for one in RUNGS], seconds)
        with metered(launcher, deployment, workload, Options(), progress) as meter:
            results[name] = bench(meter, workload, benchmark, progress)
    return results
