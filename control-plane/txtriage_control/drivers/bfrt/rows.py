"""BfRt's view of a table entry, and the translation between it and ours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from txtriage_control.tables.changes import Verb
from txtriage_control.tables.entries import Action, Entry, Key

MATCH_PRIORITY = "$MATCH_PRIORITY"

# In P4Runtime and in our keys the highest priority wins. In BfRt the lowest does.
_TOP_PRIORITY = 16


@dataclass(frozen=True)
class Row:
    """Names are the last part of the schema's. With no key, it is the table's default."""

    key: dict[str, Any]
    data: dict[str, Any] = field(default_factory=dict)
    action: str | None = None


class Tables(Protocol):
    """A switch's tables by name. Ternary fields are matched exactly or left out."""

    def read(self, table: str, *, from_hardware: bool = False) -> list[Row]: ...

    def write(self, verb: Verb, table: str, rows: Sequence[Row]) -> None: ...


def to_row(key: Key, action: Action) -> Row:
    priority = {MATCH_PRIORITY: _TOP_PRIORITY - key.priority} if key.priority else {}
    return Row(dict(key.fields) | priority, action.parameters, action.name)


def to_entry(table: str, row: Row) -> Entry:
    fields = dict(row.key)
    rank = _TOP_PRIORITY - fields.pop(MATCH_PRIORITY, _TOP_PRIORITY)
    return Key.of(table, rank, **fields), Action(row.action or "", row.data)


def put(tables: Tables, table: str, rows: list[Row]) -> None:
    """Insert the rows that are missing, and modify those that differ."""
    present = tables.read(table)
    for row in rows:
        old = next((old.data for old in present if old.key == row.key), None)
        if old is None:
            tables.write("insert", table, [row])
        elif any(old.get(name) != value for name, value in row.data.items()):
            tables.write("modify", table, [row])
