"""Gets a password from a terminal or a file. A command line would show it to every user."""

import sys
from typing import BinaryIO

import click

from txtriage_base.errors import InputError
from txtriage_base.users_file import MAX_PASSWORD_BYTES

file_option = click.option(
    "--password-file",
    type=click.File("rb"),
    help="Its first line is the password, and - is standard input. Without it, you are asked.",
)


def read_password(user: str, file: BinaryIO | None, *, twice: bool = False) -> str:
    if file is not None:
        line = file.readline(2 * MAX_PASSWORD_BYTES)
        try:
            password = line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError("The password's file is not UTF-8.") from None
        if not password:
            raise InputError("The password's file has nothing on its first line.")
        return password
    if not sys.stdin.isatty():
        raise InputError(
            "There is no terminal to ask for a password on. Give --password-file, or "
            "`--password-file -` for standard input."
        )
    prompt = f"Password of {user}"
    return str(click.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))
