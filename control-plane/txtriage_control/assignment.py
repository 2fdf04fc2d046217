"""Applies a policy's rules: which queue, and which priority, does each kind of request get?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from txtriage_control.model.announcement import Announcement
from txtriage_control.model.policy import DIRECT, Policy, Rule
from txtriage_control.model.settings import SettingError, suggestion


class Requests(NamedTuple):
    """A kind of request. None stands for any value. `worker` is the one that the client chose."""

    partition: int
    type: int | None
    affinity: int | None
    worker: int | None


class QueueName(NamedTuple):
    worker: int
    name: str


class Placement(NamedTuple):
    queue: QueueName
    priority: int


@dataclass(frozen=True)
class Assignment:
    """`placements` holds, by type, those types of `requests` that do not go direct."""

    requests: Requests
    placements: dict[int, Placement]
    rule_numbers: dict[int, int]


def assign(policy: Policy, server: Announcement) -> Iterator[Assignment]:
    """Go through every partition, worker and affinity that the rules tell apart."""
    rules = [*policy.rules, Rule()]
    types = [_types_of(rule, number, server) for number, rule in enumerate(rules)]
    partitions = [_partitions_of(rule, number, server) for number, rule in enumerate(rules)]
    for partition, owners in enumerate(server.partitions):
        here = [number for number in range(len(rules)) if partition in partitions[number]]
        for affinity in [None, *sorted({a for number in here for a in rules[number].affinity})]:
            deciding: dict[int, int] = {}
            for number in reversed(here):
                if not rules[number].affinity or affinity in rules[number].affinity:
                    deciding.update(dict.fromkeys(types[number], number))
            queued = {t: n for t, n in sorted(deciding.items()) if rules[n].queue != DIRECT}
            for chosen in owners:
                requests = Requests(partition, None, affinity, chosen)
                placements = {
                    type_number: _place(rules[number], requests, type_number, server)
                    for type_number, number in queued.items()
                }
                if len(owners) == 1:
                    requests = requests._replace(worker=None)
                yield Assignment(requests, placements, queued)


def _place(rule: Rule, requests: Requests, type_number: int, server: Announcement) -> Placement:
    owners = server.partitions[requests.partition]
    turn = requests.affinity if rule.worker == "affinity" else rule.worker
    worker = owners[turn % len(owners)] if isinstance(turn, int) else requests.worker or 0
    parts = {
        "partition": f"p{requests.partition}",
        "type": server.types[type_number].name,
        "affinity": f"a{requests.affinity}",
    }
    name = "/".join([rule.queue, *(part for key, part in parts.items() if key in rule.each)])
    return Placement(QueueName(worker, name), rule.priority)


def _types_of(rule: Rule, number: int, server: Announcement) -> Sequence[int]:
    names = [announced.name for announced in server.types]
    known = {str(index): index for index in range(len(names))}
    known |= {_plain(name): index for index, name in enumerate(names)}
    for name in rule.type:
        if _plain(name) not in known:
            cause = f"the server has no type `{name}`. {suggestion(name, names)}"
            raise SettingError(cause, "policy", "rules", number, "type")
    return [known[_plain(name)] for name in rule.type] or range(len(names))


def _plain(name: str) -> str:
    """NewOrder, new-order and new_order are one name."""
    return name.lower().replace("_", "").replace("-", "")


def _partitions_of(rule: Rule, number: int, server: Announcement) -> frozenset[int] | range:
    count = len(server.partitions)
    if rule.partition and max(rule.partition) >= count:
        cause = f"the server has no partition {max(rule.partition)}. Its last is {count - 1}."
        raise SettingError(cause, "policy", "rules", number, "partition")
    return frozenset(rule.partition) or range(count)
