"""A result as rows of text, for the terminal and the HTML report alike."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Fields = Mapping[str, Any]
ABSENT = "-"
VERDICTS = {True: "consistent", False: "NOT CONSISTENT", None: "not checked"}


def number(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def share(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.0%}"


def _gain(rung: Fields) -> str:
    gain = rung["gain"]
    if gain is None or gain["low"] == gain["high"]:
        return f"{gain['median']:.2f}x" if gain else ABSENT
    return f"{gain['median']:.2f}x ({gain['low']:.2f}-{gain['high']:.2f})"


def _shares(shares: Mapping[str, float]) -> str:
    shown = sorted(shares.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {share(part)}" for name, part in shown if part >= 0.005) or ABSENT


Columns = dict[str, Callable[[Fields], str]]
SPEED: Columns = {
    "txn/s": lambda rung: number(rung["txn_per_s"]),
    "gain (quartiles)": _gain,
    "p50 us": lambda rung: number(rung["p50_us"]),
    "p99 us": lambda rung: number(rung["p99_us"]),
    "CPU us/txn": lambda rung: number(rung["server_cpu_us_per_txn"]),
}
CAUSES: Columns = {
    "txn/packet": lambda rung: number(rung["txns_per_packet"]),
    "on core": lambda rung: share(rung["on_core_share"]),
    "ticked": lambda rung: share(rung["ticked_share"]),
    "aborts/s": lambda rung: number(rung["aborts_per_s"]),
    "retries": lambda rung: f"{rung['retries']:,}",
    "ways": lambda rung: _shares(rung["ways"]),
}
STAGE_NAMES = {
    "client": "client",
    "switch": "switch",
    "kernel_receive": "kernel receive",
    "waiting": "waiting",
    "execution": "execution",
    "send": "send",
}


def stages_us(rung: Fields) -> dict[str, float]:
    """The breakdown, with the client's part taken out of the switch's."""
    if not (stages := rung["breakdown_us"]):
        return {}
    client = min(rung.get("late_us", 0), stages["switch"])
    return {**stages, "client": client, "switch": stages["switch"] - client}


def _stage(stage: str, rung: Fields) -> str:
    return number(stages_us(rung).get(stage))


STAGES: Columns = {f"{stage} us".replace("_", " "): partial(_stage, stage) for stage in STAGE_NAMES}


def has_breakdown(result: Fields) -> bool:
    return any(rung["breakdown_us"] for rung in result["rungs"].values())


def speed_columns(result: Fields) -> Columns:
    is_tpcc = any(rung["tpmc"] for rung in result["rungs"].values())
    return SPEED | ({"tpmC": lambda rung: number(rung["tpmc"])} if is_tpcc else {})


def column_sets(result: Fields) -> list[Columns]:
    """Everything that was measured, in tables narrow enough for a terminal."""
    return [speed_columns(result), CAUSES, *([STAGES] if has_breakdown(result) else [])]


def rows(result: Fields, columns: Columns) -> list[list[str]]:
    """Return a heading, then a row for each rung."""
    body = [
        [name, *(cell(rung) for cell in columns.values())] for name, rung in result["rungs"].items()
    ]
    return [["rung", *columns], *body]


def title(result: Fields) -> str:
    setup = result["setup"]
    seeded = " with arguments from a seed" if setup["args"] == "seed" else ""
    return f"{setup['workload']}{seeded}, {setup['switch']} switch"


def caption(result: Fields) -> str:
    setup = result["setup"]
    if setup["rate"]:
        load = f"{number(setup['rate'])} txn/s offered"
    else:
        load = (
            f"{setup['in_flight']:,} requests in flight; latency at "
            f"{share(setup['latency_load'])} of each rung's own throughput"
        )
    return (
        f"Workers: {setup['workers']}. Batch size: {setup['batch']}. "
        f"Clients: {setup['clients']:,} ({setup['client_kind']}), {load}. "
        f"Medians of {setup['rounds']} interleaved slices; gains are over {result['baseline']}. "
        f"The database was {VERDICTS[result['consistent']]} afterwards."
    )


def compare_switches(first: Fields, second: Fields) -> Iterator[str]:
    """Say for each rung how the first result's switch did against the second's."""
    ours, theirs = first["setup"]["switch"], second["setup"]["switch"]
    for name, rung in first["rungs"].items():
        other = second["rungs"][name]
        cost, other_cost = rung["switch_cpu_us_per_txn"], other["switch_cpu_us_per_txn"]
        if cost and other_cost and other["txn_per_s"]:
            yield (
                f"{name}: {ours} ran {number(rung['txn_per_s'] / other['txn_per_s'])} times as "
                f"many transactions as {theirs}. Its pipeline took {number(cost)} us of CPU for "
                f"each, against {number(other_cost)} us: {number(other_cost / cost)} times less."
            )


def show(result: Fields, console: Console, *tables: Columns) -> None:
    console.print(Text(f"\n{title(result)}", style="bold"))
    for columns in tables:
        heading, *body = rows(result, columns)
        table = Table(
            *heading, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0)
        )
        for column in table.columns:
            column.justify = "left" if column.header in ("rung", "ways") else "right"
            column.overflow = "fold"
        for row in body:
            table.add_row(*map(Text, row))
        console.print(table, "")
    console.print(Text(caption(result), style="dim"))
    for note in result["notes"]:
        console.print(Text(f"Note: {note}", style="yellow"))
