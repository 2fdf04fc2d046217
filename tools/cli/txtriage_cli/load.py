"""`txtriage load`"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from txtriage_base import management
from txtriage_base.errors import InputError, TxtriageError
from txtriage_cli.options import (
    MOST_CLIENTS,
    PositiveNumber,
    is_dash,
    json_option,
    name_option,
    seconds_option,
    write_json,
)
from txtriage_control import Deployment
from txtriage_experiments.clients import with_room_for
from txtriage_experiments.slices import Slice, percentiles_us, slice_of_runs
from txtriage_experiments.summary import as_clients_saw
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
@click.option("--pipelined", is_flag=True, help="Each client bundles what it has waiting.")
@seconds_option(10, 1e9, "How long to send.")
@json_option
def command(**flags: Any) -> None:
    """Send a running deployment its workload, and print a line a second."""
    clients, rate, json_path = flags["clients"], flags["rate"], flags["json_path"]
    load = {"clients": clients, "pipelined": flags["pipelined"]}
    load |= {"rate": rate} if rate else {"in_flight": clients * IN_FLIGHT_PER_CLIENT}
    slices: list[Slice] = []
    try:
        # After Ctrl-C the pool waits for the second in progress, or its clients could not leave.
        with (
            _connected(flags["name"], flags["host"], clients) as generator,
            ThreadPoolExecutor(1) as pool,
        ):
            for past in range(math.ceil(flags["seconds"])):
                length = min(1, flags["seconds"] - past)
                run = pool.submit(
                    management.call, generator, "run", timeout_s=60, seconds=length, **load
                )
                slices.append(slice_of_runs([run.result()], length))
                click.echo(_line(slices[-1]), err=is_dash(json_path))
    finally:
        if json_path and slices:
            setup = load | {"seconds": sum(one.seconds for one in slices)}
            write_json(json_path, as_clients_saw(slices) | {"setup": setup})


@contextmanager
def _connected(name: str, host: str | None, clients: int) -> Iterator[Path]:
    """The socket of a load generator whose clients the switch knows."""
    status = management.call(running_socket("testbed", name), "status")
    chosen = [load for load, where in status["loads"].items() if host in (None, where)]
    if not chosen:
        hosts = ", ".join(dict.fromkeys(status["loads"].values())) or "none"
        raise TxtriageError(f"No load generator runs there. Hosts that have one: {hosts}.")
    deployment = Deployment.of(status["deployment"])
    if deployment.security:
        deployment.security.require_client()
    if with_room_for(deployment, clients) != deployment:
        raise InputError(
            f"--clients {clients}: the server takes fewer. Start the deployment with a higher "
            "`server.max_connections`."
        )
    generator = running_socket(chosen[-1], name)
    try:
        management.call(generator, "connect", clients=clients)
        _wait_for_switch(name)
        yield generator
    finally:
        management.call(generator, "connect", clients=0)


def _wait_for_switch(name: str) -> None:
    """Load is worth sending also while the controller is down."""
    try:
        management.call(running_socket("controller", name), "sync", all=False)
    except TxtriageError as error:
        click.echo(f"Note: the switch may not know the clients yet. {error}", err=True)


def _line(second: Slice) -> str:
    p50, p99 = percentiles_us(second.latency_ns, [50, 99])
    return (
        f"{number(second.txn_per_s):>10} txn/s   p50 {number(p50)} us   p99 {number(p99)} us   "
        f"failed {second.outcomes['failed']}   unknown {second.outcomes['unknown']}"
    )
