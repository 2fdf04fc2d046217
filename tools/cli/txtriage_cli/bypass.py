"""`txtriage bypass`"""

from pathlib import Path

import click

from txtriage_base import management
from txtriage_cli.options import controller_option, name_option
from txtriage_testbed.run_directory import running_socket


@click.command()
@name_option
@controller_option
def command(name: str, controller: Path | None) -> None:
    """Drain the switch's queues, and have it only forward."""
    management.call(controller or running_socket("controller", name), "bypass")
    click.echo("The queues have drained, and requests go direct. `txtriage apply FILE` resumes.")
