"""Table entries as plain values that no driver's types leak into."""

from collections.abc import Iterator
from typing import Any, NamedTuple

# Not P4 tables, but kept and compared like them.
MULTICAST_GROUPS = "multicastGroups"
CLONE_SESSIONS = "cloneSessions"

# Not a P4 field: how many bits count of the one that a key matches by its longest prefix.
PREFIX_LENGTH = "prefix_length"


class Key(NamedTuple):
    """A ternary field is matched exactly or left out. With no field, the default action."""

    table: str
    fields: tuple[tuple[str, int], ...]
    priority: int = 0

    @classmethod
    def of(cls, table: str, rank: int = 0, /, **fields: int | None) -> "Key":
        stated = ((name, value) for name, value in fields.items() if value is not None)
        return cls(table, tuple(sorted(stated)), rank)

    def field(self, name: str) -> int:
        return dict(self.fields)[name]


class Action(NamedTuple):
    name: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, name: str, /, **parameters: Any) -> "Action":
        return cls(name, parameters)


Entry = tuple[Key, Action]
Entries = Iterator[Entry]
Contents = dict[Key, Action]


def replication(table: str, number: int, replicas: list[tuple[int, int]]) -> Entry:
    """A multicast group or clone session. A replica is a port and an instance number."""
    return Key.of(table, number=number), Action.of("replicate", replicas=sorted(replicas))


def mac_number(mac: str) -> int:
    return int(mac.replace(":", ""), 16)
