"""`txtriage switchover`"""

from pathlib import Path

import click

from txtriage_base import management
from txtriage_base.errors import InputError
from txtriage_cli.options import name_option
from txtriage_cli.stored_data import management_option, server_option, server_socket
from txtriage_control import Deployment
from txtriage_testbed.run_directory import running_socket


@click.command()
@management_option
@name_option
@server_option
@click.argument("successor", metavar="[HOST]", required=False)
def command(socket: Path | None, name: str, server: str | None, successor: str | None) -> None:
    """Make another copy of a server its primary, so that the machine can be stopped.

    HOST is the name or the address of a copy that is in sync. Without it, any of those is taken.
    Calls in flight are answered by the new primary, and the old one returns as a backup.
    """
    hosts: dict[str, str] = {}
    if socket is None:
        status = management.call(running_socket("testbed", name), "status")
        deployment = Deployment.of(status["deployment"])
        hosts = {str(member.ip): member.host.name for member in deployment.members}
        for member in deployment.members:
            if successor in (member.host.name, str(member.ip)):
                successor, server = str(member.ip), server or deployment.shards[member.shard].name
    socket = server_socket(socket, name, server)
    before = management.call(socket, "status").get("replication")
    if not before:
        raise InputError(
            "This server has no replicas, so there is no other copy to move to. "
            "Valkey moves its own primaries, with CLUSTER FAILOVER."
        )
    if before["role"] != "primary":
        raise InputError(f"This copy is not the primary. Ask {before['primary'] or 'again later'}.")
    backups = [address for address in before["in_sync"] if address != before["self"]]
    if successor not in (None, *backups):
        choices = ", ".join(hosts.get(address, address) for address in backups) or "none"
        named = hosts.get(successor or "", successor)
        if successor == before["self"]:
            raise InputError(f"{named} is the primary already. Its backups in sync are: {choices}.")
        raise InputError(f"{named} is not a backup that is in sync. Those are: {choices}.")
    after = management.call(socket, "switchover", to=successor)
    primary = hosts.get(after["primary"], after["primary"])
    click.echo(f"The primary is now {primary}, in view {after['view']}.")
