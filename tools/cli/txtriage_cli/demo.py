"""`txtriage demo`"""

from pathlib import Path

import click
from rich.console import Console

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
from txtriage_experiments import table
from txtriage_experiments.demo import RUNG_SECONDS, demo, demo_deployment
from txtriage_experiments.progress import Progress
from txtriage_experiments.report import headline, report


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
    console = Console(stderr=is_dash(json_path), highlight=False)
    for result in results.values():
        table.show(result, console, table.speed_columns(result))
    console.print()
    for name, result in results.items():
        console.print(f"{name}: {headline(result)}", style="bold", markup=False)
    write_output(report_path, report("txtriage demo", list(results.values())))
    console.print(f"Plots: {report_path.absolute().as_uri()}", markup=False, soft_wrap=True)
    if json_path:
        write_json(json_path, results)
    if not all(result["consistent"] for result in results.values()):
        raise TxtriageError("A database was not consistent after its run. See the notes above.")
