"""`txtriage demo`"""

from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table

from txtriage_base.errors import TxtriageError
from txtriage_cli.launching import launcher_for
from txtriage_cli.options import (
    OutputFile,
    is_dash,
    json_option,
    seconds_option,
    write_json,
    write_output,
)
from txtriage_experiments.bench import Result
from txtriage_experiments.demo import (
    RUNG_SECONDS,
    TITLES,
    demo,
    demo_deployment,
    setting,
    summary_rows,
)
from txtriage_experiments.progress import Progress
from txtriage_experiments.report import report


@click.command()
@click.option(
    "--report",
    "report_path",
    type=OutputFile(),
    default="txtriage-demo.html",
    show_default=True,
    metavar="FILE",
    help="Where to write the report.",
)
@seconds_option(RUNG_SECONDS, 3600, "Measured time per rung.")
@json_option
def command(report_path: Path, seconds: float, json_path: Path | None) -> None:
    """Run YCSB and TPC-C on an emulated network, with triaging off and on."""
    deployment = demo_deployment()
    launcher = launcher_for(deployment)
    with Progress() as progress:
        results = demo(launcher, deployment, seconds, progress)
    console = Console(stderr=is_dash(json_path), highlight=False, markup=False)
    for name, result in results.items():
        console.print(f"\n{TITLES[name]}", style="bold")
        console.print(_table(result))
    runs = [run for result in results.values() for run in (result, result["equal_load"])]
    write_output(report_path, report("txtriage demo", runs))
    console.print(f"\n{setting(results)}", style="dim")
    console.print(f"Plots, spread and notes: {report_path.absolute().as_uri()}", soft_wrap=True)
    if json_path:
        write_json(json_path, results)
    if violations := [violation for run in runs for violation in run["violations"]]:
        raise TxtriageError(f"A database was not consistent after its run: {violations[0]}")


def _table(result: Result) -> Table:
    heading, *body = summary_rows(result)
    table = Table(*heading, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns[2:]:
        column.justify = "right"
    for row in body:
        table.add_row(*row, style="bold" if row[0] == "adaptive" else None)
    return table
