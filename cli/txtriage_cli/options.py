"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Any

import click

from txtriage_base.errors import TxtriageError
from txtriage_testbed.run_directory import DEFAULT_NAME

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

name_option = click.option(
    "--name",
    default=DEFAULT_NAME,
    show_default=True,
    envvar="TXTRIAGE_NAME",
    help="Which running deployment, if there are several.",
)


class OutputFile(click.Path):
    """A file to write later. It is checked now, so that a long run cannot end in a typo."""

    def __init__(self, *, allow_dash: bool = False) -> None:
        super().__init__(dir_okay=False, writable=True, allow_dash=allow_dash, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        click.Path(exists=True, file_okay=False, writable=True).convert(path.parent, param, ctx)
        return path


json_option = click.option(
    "--json",
    "json_path",
    type=OutputFile(allow_dash=True),
    metavar="FILE",
    help="Write the result as JSON. - is standard output.",
)


def write_output(path: Path, text: str) -> None:
    if str(path) == "-":
        click.echo(text)
        return
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise TxtriageError(f"cannot write {path}: {error.strerror}") from error


def write_json(path: Path, document: object) -> None:
    write_output(path, json.dumps(document, indent=2))
