"""Applies a policy's rules: which queue, and which priority, does each kind of request get?"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from txtriage_control.model.announcement import Announcement
from txtriage_control.model.policy import DIRECT, Policy, Rule
from txtriage_control.model.settings import SettingError, quoted, suggestion

AFFINITIES = 256

# A step is trying one rule on one kind of request. The most take a few seconds.
MOST_STEPS = 10_000_000
STEPS_PER_MATCH = 4
STEPS_PER_ASSIGNMENT = 20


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
    affinities = [frozenset(rule.affinity) for rule in rules]
    for partition, here in enumerate(_rules_by_partition(partitions, affinities, server)):
        owners = server.partitions[partition]
        for affinity in [None, *sorted({a for number in here for a in affinities[number]})]:
            deciding: dict[int, int] = {}
            for number in reversed(here):
                if not affinities[number] or affinity in affinities[number]:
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


def _rules_by_partition(
    partitions: Sequence[Collection[int]],
    affinities: Sequence[Collection[int]],
    server: Announcement,
) -> list[list[int]]:
    """A few short rules can stand for billions of cases, so the work is counted first."""
    numbers: list[list[int]] = [[] for _ in server.partitions]
    steps = STEPS_PER_MATCH * sum(map(len, partitions))
    if steps <= MOST_STEPS:
        for number, matched in enumerate(partitions):
            for partition in matched:
                numbers[partition].append(number)
    for here, owners in zip(numbers, server.partitions, strict=True):
        cases = 1 + min(sum(len(affinities[number]) for number in here), AFFINITIES)
        steps += cases * (len(here) + STEPS_PER_ASSIGNMENT * len(owners))
    if steps > MOST_STEPS:
        cause = "too many combinations of rule, partition and affinity. Tell fewer apart."
        raise SettingError(cause, "policy", "rules")
    return numbers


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
            cause = f"the server has no type {quoted(name)}. {suggestion(name, names)}"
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
