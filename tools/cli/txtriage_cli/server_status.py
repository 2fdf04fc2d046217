"""The part of `txtriage status` that shows several servers, and their replicas."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from txtriage_control import Deployment, Member
from txtriage_control.model.settings import collapse_ranges
from txtriage_experiments.table import ABSENT, number
from txtriage_testbed.primaries import primary_among

Answers = dict[str, dict[str, Any] | None]  # Each member's `status`, by its host.


def render_servers(
    deployment: Deployment, now: Answers, before: Answers, seconds: float
) -> Iterator[RenderableType]:
    roles = ("role", "view", "lag") if deployment.is_replicated else ()
    headings = ("host", "address", "partitions", *roles, "txn/s", "txn/packet", "transactions")
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns:
        column.overflow = "fold"
    for column in table.columns[-3:]:
        column.justify = "right"
    problems = []
    for shard in deployment.shards:
        primary = primary_among(shard, now)
        leading = now[primary.host.name] if primary else None
        if leading is None:
            problems.append(f"{shard.name} is down. Calls for its partitions wait, or time out.")
        for member in shard.members:
            host = member.host.name
            if (own := now[host]) is None:
                table.add_row(host, str(member.ip), Text("no answer", style="red"))
                continue
            owned = ",".join(map(str, collapse_ranges(own.get("owned", ())))) or ABSENT
            role = _role(member, own, leading) if roles else ()
            rates = _rates(own, before.get(host) or own, seconds)
            table.add_row(host, str(member.ip), owned, *role, *rates)
            if problem := own.get("replication", {}).get("problem"):
                problems.append(f"{host}: {problem}")
    yield table
    yield from (Text(problem, style="red") for problem in problems)


def _role(
    member: Member, own: Mapping[str, Any], primary: Mapping[str, Any] | None
) -> tuple[str, str, str]:
    """Only the primary knows how far behind a backup is."""
    if not (replication := own.get("replication")):
        return "alone", ABSENT, ABSENT
    role, view = replication["role"], str(replication["view"])
    for other in primary["replication"].get("members", ()) if primary else ():
        if other["address"] == str(member.ip):
            state = other["state"].replace("_", " ")
            return f"{role}, {state}", view, f"{other['lag_bytes']:,} B"
    return role, view, ABSENT


def _rates(now: Mapping[str, Any], before: Mapping[str, Any], seconds: float) -> tuple[str, ...]:
    def total(sample: Mapping[str, Any], name: str) -> int:
        return sum(worker[name] for worker in sample.get("workers", ()))

    transactions, packets = (
        max(total(now, name) - total(before, name), 0) for name in ("transactions", "packets")
    )
    per_packet = transactions / packets if packets else None
    return number(transactions / seconds), number(per_packet), f"{total(now, 'transactions'):,}"
