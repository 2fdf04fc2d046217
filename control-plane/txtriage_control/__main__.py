"""Runs the controller until SIGTERM or SIGINT. The switch goes on triaging without it."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import click

from txtriage_base import management
from txtriage_base.errors import InputError, TxtriageError
from txtriage_control.cabling import check_cabling
from txtriage_control.drivers.choice import connector
from txtriage_control.files import load_policy, opened_deployment
from txtriage_control.model.deployment import Deployment
from txtriage_control.service.controller import Controller
from txtriage_control.service.metrics import serve_metrics
from txtriage_control.service.operations import Operations

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--deployment", "file", type=FILE, required=True, help="The deployment file.")
@click.option("--switch", help="The switch's gRPC address. Default: switch.address in the file.")
@click.option("--server", type=FILE, required=True, help="The server's management socket.")
@click.option("--management", "socket", type=FILE, required=True, help="The socket to listen on.")
@click.option("--state", type=FILE, help="Keeps the last policy applied, for after a restart.")
@click.option("--verbose", is_flag=True, help="Log every write.")
def main(
    file: Path, switch: str | None, server: Path, socket: Path, state: Path | None, verbose: bool
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("txtriage_control").setLevel(logging.DEBUG if verbose else logging.INFO)
    # Otherwise gRPC would look for the switch behind a lab's https_proxy.
    os.environ.setdefault("grpc_proxy", "")
    try:
        deployment = _load(file, state)
        if not (address := switch or deployment.switch.address):
            raise InputError(f"Where is the switch? Give --switch, or switch.address in {file}.")
        controller = Controller(deployment, partial(connector(deployment), address), server)
        asyncio.run(_serve(controller, socket, state))
    except TxtriageError as error:
        click.echo(f"controller: {error}", err=True)
        sys.exit(error.exit_code)


def _load(file: Path, state: Path | None) -> Deployment:
    with opened_deployment(file) as deployment:
        check_cabling(deployment)
    return deployment.but(policy=load_policy(state)) if state and state.exists() else deployment


async def _serve(controller: Controller, socket: Path, state: Path | None) -> None:
    operations = Operations(controller, state)
    async with AsyncExitStack() as services:
        if port := controller.deployment.metrics_port:
            await services.enter_async_context(serve_metrics(port, operations, controller.server))
        await services.enter_async_context(management.serve(socket, operations.handlers()))
        running = asyncio.create_task(controller.run())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running


if __name__ == "__main__":
    main()
