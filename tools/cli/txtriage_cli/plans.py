"""Shows the queues that a policy comes to."""

from collections import Counter

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from txtriage_base.management import Message


def show_plan(summary: Message) -> None:
    """Queues that differ only in their worker, partition or affinity share a row."""
    rows = Counter(
        (
            queue["name"].partition("/")[0],
            ", ".join(queue["types"]),
            f"{queue['batch_size']} x {queue['entry_bytes']} bytes",
            ("adaptive" if queue["window"] else "fixed") + (", sorted" if queue["sorted"] else ""),
        )
        for queue in summary["queues"]
    )
    if rows:
        table = Table("Queue", "Types", "Batch", "Batching", "Count", box=None, pad_edge=False)
        for row, count in rows.items():
            table.add_row(*map(Text, row), str(count))
        Console().print(table)
        click.echo(f"A tick every {summary['tick_us'] / 1000:g} ms.")
    else:
        click.echo("No queues: every request goes direct.")
    for note in summary["notes"]:
        click.echo(f"Note: {note}")
