"""`txtriage status`"""

import sys
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from txtriage_base import management
from txtriage_base.errors import TxtriageError
from txtriage_cli.options import OutputFile, controller_option, name_option, write_json
from txtriage_cli.server_status import render_servers
from txtriage_control import Deployment
from txtriage_control.model.security import Security
from txtriage_experiments.table import number, share
from txtriage_testbed.primaries import primary_among, statuses
from txtriage_testbed.run_directory import run_directory, running_socket

Status = dict[str, Any]

FIRST_SAMPLE_SECONDS = 0.3
REFRESH_SECONDS = 1
PIPED_COLUMNS = 200


@click.command()
@name_option
@controller_option
@click.option("--watch", "-w", is_flag=True, help="Refresh every second, until Ctrl-C.")
@click.option(
    "--json",
    "json_path",
    type=OutputFile(allow_dash=True),
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write every counter as JSON, by default to standard output.",
)
def command(name: str, controller: Path | None, watch: bool, json_path: Path | None) -> None:
    """Show a running deployment's processes, policy and counters."""
    sample = partial(gather_from, controller) if controller else partial(gather, name)
    before = sample()
    if json_path:
        write_json(json_path, before)
        return
    time.sleep(FIRST_SAMPLE_SECONDS)
    width = None if sys.stdout.isatty() else PIPED_COLUMNS
    now, console = sample(), Console(highlight=False, width=width)
    if not watch:
        console.print(Group(*render(now, before)))
        return
    with Live(console=console, auto_refresh=False) as live:
        while True:
            view = Group(*render(now, before))
            if console.is_terminal:
                live.update(view, refresh=True)
            else:
                console.print(view, "")
            time.sleep(REFRESH_SECONDS)
            before, now = now, sample()


def gather(name: str) -> Status:
    """A part that does not answer is None."""
    testbed = management.call(running_socket("testbed", name), "status")
    status: Status = {"name": name, "directory": str(run_directory(name)), **testbed}
    for part in ("controller", "switch"):
        try:
            status[part] = management.call(running_socket(part, name), "status", timeout_s=5)
        except TxtriageError:
            status[part] = None
    deployment = Deployment.of(testbed["deployment"])
    status["servers"] = statuses(deployment.members, run_directory(name), timeout_s=5)
    first = primary_among(deployment.shards[0], status["servers"])
    status["server"] = first and status["servers"][first.host.name]
    return status | {"time": time.time()}


def gather_from(controller: Path) -> Status:
    """With no supervisor, nothing is known of processes, logs or the switch's own status."""
    overview = management.call(controller, "overview")
    workload = Path(overview["deployment"]["workload"]["name"]).name
    unknown: Status = {"directory": None, "loads": {}, "processes": {}, "switch": None}
    return {
        "name": str(controller),
        "workload": workload,
        **unknown,
        **overview,
        "time": time.time(),
    }


def render(now: Status, before: Status) -> Iterator[RenderableType]:
    """Rates are taken between the two samples."""
    deployment, seconds = now["deployment"], now["time"] - before["time"]
    yield Text(
        f"{now['name']}: {now['workload']} through the {deployment['switch']['target']} switch, "
        f"up for {timedelta(seconds=round(now['up_seconds']))}",
        style="bold",
    )
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim")
    for label, text in _facts(now):
        facts.add_row(label, Text(text))
    yield facts
    for process in now["processes"].values():
        if process.get("last_death"):
            yield Text(f"Before its last restart, {process['last_death']}", style="yellow")
    yield from (Text(why, style="red") for why in now.get("lost_hosts", {}).values())
    if len(now.get("servers", ())) > 1:
        yield from render_servers(
            Deployment.of(deployment), now["servers"], before["servers"], seconds
        )
    elif server := now["server"]:
        yield _workers(server, before["server"] or server, seconds)
        if server.get("hot_reads"):
            yield _hot_reads(server, before["server"] or server, seconds)
    else:
        yield Text("The server does not answer.", style="red")
    if not (controller := now["controller"]):
        yield Text("The controller does not answer. New clients are served direct.", style="red")
        return
    yield _counters(
        controller["counters"], (before["controller"] or controller)["counters"], seconds
    )
    yield from (Text(problem, style="red") for problem in controller["problems"])
    yield from (Text(f"Note: {note}", style="yellow") for note in controller["notes"])


def _facts(now: Status) -> Iterator[tuple[str, str]]:
    hosts = now["deployment"]["hosts"]
    yield "hosts", ", ".join(f"{host['name']} {host['ip']}" for host in hosts)
    if now["directory"]:  # Only then did the servers get their flags from the file.
        yield "calls", Security.of(now["deployment"].get("security") or {}).summary
        yield "processes", ", ".join(_process(*item) for item in now["processes"].items())
        yield "logs", now["directory"]
    if controller := now["controller"]:
        policy, queues = controller["policy"], controller["queues"]
        sizes = "/".join(map(str, sorted({queue["batch_size"] for queue in queues})))
        batches = f", queues {len(queues)}, batch size {sizes}" if queues else ""
        yield "policy", f"batching {policy['batching']}{batches}, rss {policy['rss']}"
        yield "clients", f"{controller['connections']} connected, {controller['installed']} triaged"
        fills = {int(size): n for size, n in controller["counters"].get("batchFill", {}).items()}
        if sent := sum(fills.values()):
            mean = sum(size * count for size, count in fills.items()) / sent
            yield "batches", f"{sent:,} sent, with {mean:.1f} requests on average"


def _process(name: str, process: Mapping[str, Any]) -> str:
    restarts = f" (restarts: {process['restarts']})" if process["restarts"] else ""
    return name + ("" if process["running"] else " STOPPED") + restarts


def _workers(now: Status, before: Status, seconds: float) -> Table:
    table = _table(
        "worker", "cpu", "txn/s", "txn/packet", "on core", "transactions", "aborts", "duplicates"
    )
    for index, (worker, earlier) in enumerate(zip(now["workers"], before["workers"], strict=True)):
        transactions, packets, on_core = (
            max(worker[name] - earlier[name], 0)
            for name in ("transactions", "packets", "on_core_packets")
        )
        table.add_row(
            str(index),
            str(worker["cpu"]),
            number(transactions / seconds),
            number(transactions / packets if packets else None),
            share(on_core / packets if packets else None),
            *(f"{worker[name]:,}" for name in ("transactions", "aborts", "duplicates")),
        )
    return table


def _hot_reads(now: Status, before: Status, seconds: float) -> Text:
    def total(sample: Status, name: str) -> int:
        return sum(worker[name] for worker in sample["workers"])

    hits, others = (
        max(total(now, name) - total(before, name), 0) for name in ("hot_hits", "transactions")
    )
    resting = " The cache is resting, because it does not pay." * now["hot_reads"]["resting"]
    return Text(
        f"Hot reads: {number(hits / seconds)} hits/s, {share(hits / max(hits + others, 1))} of all "
        f"calls, {total(now, 'hot_hits'):,} so far.{resting}"
    )


def _counters(now: Status, before: Status, seconds: float) -> RenderableType:
    table = _table("switch counter", "per second", "total")
    for counter, caption in (("ways", "requests"), ("drains", "batches"), ("drops", "drops")):
        for label, total in now.get(counter, {}).items():
            if total and label != "none":
                moved = max(total - before.get(counter, {}).get(label, 0), 0)
                table.add_row(Text(f"{caption}: {label}"), number(moved / seconds), f"{total:,}")
    return table if table.row_count else Text("The switch has seen no request yet.")


def _table(first: str, *numeric: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in numeric:
        table.add_column(heading, justify="right", overflow="fold")
    return table
