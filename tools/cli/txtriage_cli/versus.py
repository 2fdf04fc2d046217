"""`txtriage versus`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from txtriage_cli.options import is_dash, json_option, seconds_option, seed_option, write_json
from txtriage_experiments.clients import CLIENT_WINDOW
from txtriage_experiments.progress import Progress
from txtriage_experiments.table import ABSENT, number, share
from txtriage_experiments.versus.comparison import Comparison, versus_valkey

USUAL = Comparison()
SHOWN = ("ops_per_s", "server_cpu_us_per_op", "server_busy_share", "client_busy_share")


@click.command()
@click.argument("peer", type=click.Choice(["valkey"]))
@click.option(
    "--depth",
    "depths",
    type=click.IntRange(1, CLIENT_WINDOW),
    multiple=True,
    default=USUAL.depths,
    show_default=True,
    metavar="N",
    help="Requests in flight on each client. Repeat it for several.",
)
@click.option(
    "--records",
    type=click.IntRange(1, 100_000_000),
    default=USUAL.records,
    show_default=True,
    metavar="N",
)
@click.option(
    "--rounds", type=click.IntRange(1, 1000), default=USUAL.rounds, show_default=True, metavar="N"
)
@seconds_option(USUAL.seconds, 60, "For each server and depth, in each round.")
@seed_option
@json_option
def command(peer: str, depths: tuple[int, ...], json_path: Path | None, **settings: Any) -> None:
    """Measure NetSilo beside Valkey or Redis, on loopback and with no switch."""
    with Progress() as progress:
        result = versus_valkey(Comparison(tuple(dict.fromkeys(depths)), **settings), progress)
    console = Console(stderr=is_dash(json_path), highlight=False, markup=False)
    setup = result["setup"]
    console.print(f"\nNetSilo beside {setup['peer_description']}", style="bold")
    console.print(_table(result), "")
    console.print(
        f"Depth is requests in flight on each client. {setup['records']:,} rows of "
        f"{setup['row_bytes']} bytes in a hash index, "
        f"{share(setup['read_share'])} reads, no disk. {setup['clients']} clients with a socket "
        "each on one core, and the server on another. Medians of "
        f"{setup['rounds']} interleaved rounds, with quartiles. {setup['peer'].title()} differs:",
        *(f"- {difference}" for difference in result["differences"]),
        sep="\n",
        style="dim",
    )
    if json_path:
        write_json(json_path, result)


def _table(result: Mapping[str, Any]) -> Table:
    table = Table("depth", "", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("ops/s", "server CPU\nus/op", "server\nbusy", "clients\nbusy"):
        table.add_column(heading, justify="right")
    for depth, found in result["depths"].items():
        for label, name, side in (
            (depth, "netsilo", "netsilo"),
            ("", result["setup"]["peer"], "peer"),
        ):
            rate, cost, *busy = (found[side][field]["median"] for field in SHOWN)
            table.add_row(label, name, number(rate), number(cost), *map(share, busy))
        ratios = _ratio(found["ratio"]), _ratio(found["cpu_ratio"])
        table.add_row("", "gain", *ratios, style="bold", end_section=True)
    return table


def _ratio(spread: Mapping[str, float] | None) -> str:
    return "{median:.2f}x ({low:.2f}-{high:.2f})".format_map(spread) if spread else ABSENT
