"""`txtriage load`"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click

from txtriage_base import management
from txtriage_base.errors import TxtriageError
from txtriage_cli.options import MOST_CLIENTS, PositiveNumber, name_option
from txtriage_experiments.slices import percentiles_us
from txtriage_experiments.table import number
from txtriage_testbed.run_directory import running_socket

IN_FLIGHT_PER_CLIENT = 8


@click.command()
@name_option
@click.option("--host", help="Whose load generator to use. [default: the last host's]")
@click.option(
    "--clients", type=click.IntRange(1, MOST_CLIENTS), default=32, show_default=True, metavar="N"
)
@click.option("--rate", type=PositiveNumber(1e9), metavar="TPS", help="[default: saturate]")
@click.option("--seconds", type=click.IntRange(min=1), default=10, show_default=True, metavar="S")
def command(name: str, host: str | None, clients: int, rate: float | None, seconds: int) -> None:
    """Send a running deployment its workload, and print a line a second."""
    loads = management.call(running_socket("testbed", name), "status")["loads"]
    chosen = [load for load, where in loads.items() if host in (None, where)]
    if not chosen:
        hosts = ", ".join(dict.fromkeys(loads.values())) or "none"
        raise TxtriageError(f"No load generator runs there. Hosts that have one: {hosts}.")
    generator = running_socket(chosen[-1], name)
    pace = {"rate": rate} if rate else {"in_flight": clients * IN_FLIGHT_PER_CLIENT}
    management.call(generator, "connect", clients=clients)
    request = {"seconds": 1, "warmup_seconds": 0, "clients": clients, **pace}
    try:
        # After Ctrl-C the pool waits for the second in progress, or its clients could not leave.
        with ThreadPoolExecutor(1) as pool:
            for _ in range(seconds):
                run = pool.submit(management.call, generator, "run", timeout_s=60, **request)
                click.echo(_line(run.result()))
    finally:
        management.call(generator, "connect", clients=0)


def _line(run: management.Message) -> str:
    p50, p99 = percentiles_us(Counter(dict(run["latency_ns"])), [50, 99])
    return (
        f"{number(run['completed'] / run['seconds']):>10} txn/s   p50 {number(p50)} us   "
        f"p99 {number(p99)} us   failed {run['failed']}   unknown {run['unknown']}"
    )
