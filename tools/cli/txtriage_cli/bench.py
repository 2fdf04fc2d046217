"""`txtriage bench`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from txtriage_base.errors import InputError, TxtriageError
from txtriage_cli.bench_settings import DEFAULT_RUNGS, opened_for_rungs, rungs_from
from txtriage_cli.launching import launcher_for, workload_of
from txtriage_cli.options import (
    CommaList,
    OutputFile,
    PositiveNumber,
    clients_option,
    deployment_option,
    is_dash,
    json_option,
    pcap_option,
    program_option,
    seconds_option,
    seed_option,
    server_command_option,
    workers_option,
    workload_option,
    write_json,
    write_output,
)
from txtriage_cli.overriding import Flags
from txtriage_control import DEFAULT_TARGET, TARGETS
from txtriage_experiments import table
from txtriage_experiments.bench import (
    CLIENT_WINDOW,
    Benchmark,
    Result,
    bench,
    metered,
)
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import LADDER
from txtriage_testbed.preflight import ready_for
from txtriage_testbed.testbed import Options

BENCHMARK_FLAGS = ("seconds", "clients", "in_flight", "rate", "seed", "breakdown")
COUNT = click.IntRange(min=1)


@click.command()
@click.argument("workload", required=False)
@click.option(
    "--rungs",
    type=CommaList(),
    default="",
    metavar="A,B",
    help=f"Of {', '.join(LADDER)}. udp+batch is one technique alone. "
    f"[default: {','.join(DEFAULT_RUNGS)}]",
)
@click.option(
    "--policy",
    type=CommaList(),
    default="",
    metavar="A.yaml,B.yaml",
    help="Policy files to run as rungs.",
)
@deployment_option
@click.option(
    "--switch",
    type=CommaList(list(TARGETS)),
    default="",
    metavar="TARGET",
    help=f"Of {', '.join(TARGETS)}. A,B compares two. [default: {DEFAULT_TARGET.name}]",
)
@click.option("--limits", type=click.Choice(TARGETS), help="Hold the switch to this one's limits.")
@program_option
@click.option("--batch", type=COUNT, metavar="N", help="Batch size. [default: the largest legal]")
@click.option("--window", type=COUNT, metavar="N", help="Adaptive batches outstanding per queue.")
@click.option(
    "--rss", type=click.Choice(["off", "standard", "semantic"]), help="[default: semantic]"
)
@workers_option
@click.option("--transport", type=click.Choice(["socket", "io_uring", "dpdk", "rdma"]))
@click.option("--mtu", type=int, metavar="BYTES", help="Of the server's link. [default: 9000]")
@click.option("--data-dir", type=click.Path(path_type=Path), help="Make the server durable.")
@click.option(
    "--on-conflict",
    type=click.Choice(["retry", "return"]),
    help="Who retries an abort: the server, or the client.",
)
@server_command_option
@clients_option
@click.option("--socket-clients", is_flag=True, help="Load from hosts, not from in-memory ports.")
@click.option("--in-flight", type=COUNT, metavar="N", help="[default: enough to fill the queues]")
@click.option(
    "--rate", type=PositiveNumber(1e9), metavar="TPS", help="Offer this load. [default: saturate]"
)
@seconds_option(4.0, 86400, "Measured time per rung.")
@seed_option
@click.option("--args", type=click.Choice(["real", "seed"]), help="seed: the server derives them.")
@click.option("--warehouses", type=COUNT, metavar="N", help="Of tpcc. [default: one per worker]")
@click.option("--cores-per-warehouse", type=COUNT, metavar="N", help="Of tpcc.")
@click.option("--records", type=COUNT, metavar="N", help="Of YCSB.")
@click.option("--rows", type=COUNT, metavar="N", help="That a synthetic transaction reads.")
@click.option("--partitions", type=COUNT, metavar="N", help="[default: one per worker]")
@workload_option
@click.option("--breakdown", is_flag=True, help="Show where a request's time goes.")
@pcap_option
@json_option
@click.option("--report", type=OutputFile(), metavar="FILE", help="Write an HTML page with plots.")
def command(**flags: Any) -> None:
    """Measure a workload on several rungs of the paper's ladder.

    WORKLOAD is ycsb (the paper's), ycsb-a to ycsb-f, a YCSB properties file, tpcc, synthetic,
    or a shared library with your own.
    """
    _check_load(flags["clients"], flags["in_flight"], flags["rate"])
    if flags["pcap"] and len(flags["switch"]) > 1:
        raise InputError("--pcap captures one switch. Give --switch embedded.")
    runs = [_prepare(flags, target) for target in flags["switch"] or [None]]
    with Progress() as progress:
        results = [run(progress) for run in runs]
    console = Console(stderr=is_dash(flags["json_path"]), highlight=False)
    for result in results:
        table.show(result, console, *table.column_sets(result))
    first, *others = results
    for other in others:
        console.print("", *table.compare_switches(first, other), sep="\n", markup=False)
    if flags["json_path"]:
        compared = {other["setup"]["switch"]: other for other in others}
        write_json(flags["json_path"], first | ({"other_switches": compared} if others else {}))
    if flags["report"]:
        from txtriage_experiments.report import report  # matplotlib is slow to import.

        write_output(flags["report"], report("txtriage bench", results))
    if any(result["consistent"] is False for result in results):
        raise TxtriageError("The database was not consistent after the run. See the notes above.")


def _check_load(clients: int, in_flight: int | None, rate: float | None) -> None:
    if rate and in_flight:
        raise InputError("--rate is an open loop and --in-flight a closed one. Give one of them.")
    if in_flight and in_flight > clients * CLIENT_WINDOW:
        raise InputError(
            f"--in-flight {in_flight}: {clients} clients can keep at most "
            f"{clients * CLIENT_WINDOW} requests in flight. Give more --clients."
        )


def _prepare(flags: Flags, target: str | None) -> Callable[[Progress], Result]:
    """Check everything that can be checked now, and return the run."""
    with opened_for_rungs(flags, target) as given:
        workload = workload_of(given)
        rungs = rungs_from(flags, given, workload)
        deployment = ready_for(given, workload, (one.policy for one in rungs))
        launcher = launcher_for(deployment)
    benchmark = Benchmark(rungs, **{name: flags[name] for name in BENCHMARK_FLAGS})
    options, sockets = Options(flags["seed"], flags["pcap"]), flags["socket_clients"]

    def run(progress: Progress) -> Result:
        with metered(launcher, deployment, workload, options, progress, sockets=sockets) as meter:
            return bench(meter, workload, benchmark, progress)

    return run
