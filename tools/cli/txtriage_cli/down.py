"""`txtriage down`"""

import time
from collections.abc import Callable

import click

from txtriage_base import management
from txtriage_base.errors import TxtriageError
from txtriage_cli.options import name_option
from txtriage_testbed.run_directory import is_claimed, run_directory, running_socket

PATIENCE_SECONDS = 120


@click.command()
@name_option
def command(name: str) -> None:
    """Stop a running deployment, and undo what it set up."""
    if not is_claimed(name):
        click.echo("Nothing is up.")
        return
    # One that is on its way up or down has no supervisor to tell.
    supervisor = run_directory(name) / "testbed.sock"
    _wait_until(lambda: not is_claimed(name) or management.is_listening(supervisor))
    if is_claimed(name):
        pid = management.call(running_socket("testbed", name), "down")["pid"]
        if not _wait_until(lambda: not is_claimed(name)):
            raise TxtriageError(
                f"The deployment has not stopped after {PATIENCE_SECONDS} s. "
                f"`kill -9 {pid}` ends it, and its hosts then clean up by themselves."
            )
    click.echo("Stopped.")


def _wait_until(holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
