"""`txtriage down`"""

import time

import click

from txtriage_base import management
from txtriage_base.errors import TxtriageError
from txtriage_cli.options import name_option
from txtriage_testbed.run_directory import is_claimed, running_socket

PATIENCE_SECONDS = 120


@click.command()
@name_option
def command(name: str) -> None:
    """Stop a running deployment, and undo what it set up."""
    if not is_claimed(name):
        click.echo("Nothing is up.")
        return
    pid = management.call(running_socket("testbed", name), "down")["pid"]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while is_claimed(name):
        if time.monotonic() > deadline:
            raise TxtriageError(
                f"The deployment has not stopped after {PATIENCE_SECONDS} s. "
                f"`kill -9 {pid}` ends it, and its hosts then clean up by themselves."
            )
        time.sleep(0.05)
    click.echo("Stopped.")
