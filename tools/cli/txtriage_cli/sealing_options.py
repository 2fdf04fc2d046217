"""The options with which a command seals its connections."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, BinaryIO

import click

from txtriage import Sealing
from txtriage_cli import passwords

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option("--sealed", is_flag=True, help="Each of the next options implies it."),
    click.option("--ca", type=_FILE, help="Who signed the server's certificate. Or the system's."),
    click.option("--server-name", metavar="NAME", help="What that must name, if not HOST."),
    click.option("--certificate", type=_FILE, help="The client's own."),
    click.option("--key", type=_FILE, help="That certificate's."),
    click.option("--user", metavar="NAME", help="Who calls, in place of a certificate."),
    passwords.file_option,
)


def sealing_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument for them all: `sealing`, which is None if none is given."""

    @wraps(command)
    def with_sealing(sealed: bool, password_file: BinaryIO | None, **arguments: Any) -> None:
        names = ("ca", "server_name", "certificate", "key", "user")
        given = {name: one for name in names if (one := arguments.pop(name)) is not None}
        if ("certificate" in given) != ("key" in given):
            raise click.UsageError("--certificate and --key go together.")
        if "certificate" in given and "user" in given:
            raise click.UsageError("Give --certificate or --user, not both.")
        if "user" in given:
            given["password"] = passwords.read_password(given["user"], password_file)
        elif password_file:
            raise click.UsageError("--password-file needs --user.")
        command(sealing=Sealing(**given) if sealed or given else None, **arguments)

    decorated: Callable[..., None] = with_sealing
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
