"""`txtriage users`"""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from txtriage_base.errors import InputError
from txtriage_base.protocol import MAX_CONNECTIONS
from txtriage_base.users_file import EVERY_PROCEDURE, User, editing_users, hash_password, read_users
from txtriage_cli import passwords

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
procedures_option = click.option(
    "--procedures", multiple=True, metavar="A,B", help="What the user may call. '*' is everything."
)
limit_option = click.option(
    "--max-connections", type=click.IntRange(0, MAX_CONNECTIONS), metavar="N", help="0 is no limit."
)


@click.group()
def command() -> None:
    """Edit the file of a server's --users. A running server follows it within a second."""


@command.command()
@file_argument
@click.argument("name")
@procedures_option
@limit_option
@click.option("--certificate", metavar="NAME", help="A certificate's common name, for no password.")
@passwords.file_option
@click.option("--replace", is_flag=True, help="Give a user a new credential, and keep its rights.")
def add(
    file: Path,
    name: str,
    procedures: tuple[str, ...],
    max_connections: int | None,
    certificate: str | None,
    password_file: BinaryIO | None,
    replace: bool,
) -> None:
    """Add a user. Without --procedures, it may call all."""
    if certificate is not None and password_file:
        raise click.UsageError("Give --certificate or --password-file, not both.")
    if certificate is not None:
        if certificate.startswith(("CN=", "/CN=")) or certificate.endswith(
            (".pem", ".crt", ".cer")
        ):
            raise InputError("--certificate takes a common name alone: `alice` for CN=alice.")
        user: User = {"certificate": certificate}
    else:
        source = password_file or (None if sys.stdin.isatty() else sys.stdin.buffer)
        user = {
            "password": hash_password(passwords.read_password(name, source, twice=True).encode())
        }
    with editing_users(file) as users:
        if name in users and not replace:
            raise InputError(f"{file} has {name} already. Give --replace for a new credential.")
        old = _find(file, users, name) if replace else {"procedures": [EVERY_PROCEDURE]}
        if certificate is not None and old.get("certificate") == certificate:
            raise InputError(
                f"{name} has the certificate name {certificate!r} already, so its old key would "
                "still work. Make a certificate of another name, as with `txtriage certificates "
                "DIR --client NEW`, and give --certificate NEW."
            )
        user |= {key: old[key] for key in ("procedures", "max_connections") if key in old}
        users[name] = _with_rights(user, procedures, max_connections)
    click.echo(_describe(name, user))


@command.command()
@file_argument
@click.argument("name")
@procedures_option
@limit_option
def change(file: Path, name: str, procedures: tuple[str, ...], max_connections: int | None) -> None:
    """Change what a user may do. Its connections stay open."""
    with editing_users(file) as users:
        user = _with_rights(_find(file, users, name), procedures, max_connections)
    click.echo(_describe(name, user))


@command.command()
@file_argument
@click.argument("name")
def remove(file: Path, name: str) -> None:
    """Revoke a user. Its connections end."""
    with editing_users(file) as users:
        _find(file, users, name)
        del users[name]
    click.echo(f"Removed {name}.")


@command.command("list")
@file_argument
def list_users(file: Path) -> None:
    """Show the users and their rights, without their hashes."""
    for name, user in sorted(read_users(file).items()):
        click.echo(_describe(name, user))


def _find(file: Path, users: dict[str, User], name: str) -> User:
    if name not in users:
        raise InputError(
            f"{file} has no user {name!r}." if file.exists() else f"{file} does not exist."
        )
    return users[name]


def _with_rights(user: User, procedures: tuple[str, ...], max_connections: int | None) -> User:
    if procedures:
        user["procedures"] = " ".join(procedures).replace(",", " ").split()
    if max_connections:
        user["max_connections"] = max_connections
    elif max_connections == 0:
        user.pop("max_connections", None)
    return user


def _describe(name: str, user: User) -> str:
    credential = f"certificate {user['certificate']}" if "certificate" in user else "password"
    procedures = user["procedures"]
    calls = "everything" if EVERY_PROCEDURE in procedures else ", ".join(procedures) or "nothing"
    most = user.get("max_connections")
    return f"{name}: {credential}; may call {calls}" + (f"; max_connections {most}" if most else "")
