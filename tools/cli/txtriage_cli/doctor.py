"""`txtriage doctor`"""

from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from txtriage_cli.examination import Finding, examine
from txtriage_cli.options import is_dash, json_option, write_json


@click.command()
@json_option
def command(json_path: Path | None) -> None:
    """Say what this machine lacks, and how to fix it. Exits with 1 if the demo cannot run."""
    findings = examine()
    table = Table.grid(padding=(0, 2))
    for finding in findings:
        table.add_row(_verdict(finding), finding.subject, Text(finding.detail))
    console = Console(stderr=is_dash(json_path))
    console.print(table)
    ready = all(finding.ok or not finding.required for finding in findings)
    console.print(f"\nThis machine {'can' if ready else 'cannot yet'} run `txtriage demo`.")
    if json_path:
        write_json(json_path, {"ready": ready, "findings": [asdict(one) for one in findings]})
    if not ready:
        raise click.exceptions.Exit(1)


def _verdict(finding: Finding) -> Text:
    if finding.ok:
        return Text("ok", style="green")
    return Text("MISSING", style="bold red") if finding.required else Text("optional", "yellow")
