"""One short measurement of one rung, and what is computed from several."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf
from statistics import median, median_low, quantiles
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Every command imports this module, and pydantic is slow to import.
    from txtriage_experiments.clients import ClientClass

DEFAULT_CLIENTS = 64
OUTCOMES = (
    "completed",
    "rolled_back",
    "failed",
    "wrong",
    "unknown",
    "unsent",
    "conflicts",
    "retries",
)
OVERLOADED_LATENCY = 10  # Times that of the typical slice.


@dataclass(frozen=True)
class Load:
    """A closed loop that keeps `in_flight` requests out, or an open loop at `rate` a second.

    With `classes`, each has a load of its own, and `clients` is their sum.
    An open loop's requests arrive so many `together`.
    """

    clients: int
    in_flight: int = 0
    rate: float | None = None
    classes: "Sequence[ClientClass]" = ()
    together: int = 1


@dataclass(frozen=True)
class Slice:
    # What the clients saw after warming up.
    txn_per_s: float
    seconds: float
    outcomes: Counter[str]  # By OUTCOMES.
    mix: Counter[str]
    latency_ns: Counter[int] = field(default_factory=Counter)  # HDR bucket: count
    # How far the counters of server, switch and CPUs moved, warm-up included, and in what time.
    moved: dict[str, float] = field(default_factory=dict)
    moved_seconds: float = 0
    late_ns: int = 0  # How much of all of `latency_ns` passed before the requests were sent.
    # The same time as some of the clients saw it, or some of the requests. They have no `moved`.
    by_class: "dict[str, Slice]" = field(default_factory=dict)
    by_procedure: "dict[str, Slice]" = field(default_factory=dict)


@dataclass(frozen=True)
class Spread:
    """A median, between the first and third quartiles."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        if len(values) == 1:
            return cls(values[0], values[0], values[0])
        low, _, high = quantiles(values, n=4, method="inclusive")
        return cls(median(values), low, high)


def slice_of_runs(runs: Collection[Mapping[str, Any]], seconds: float) -> Slice:
    """From the answers of load generators that ran at the same time."""
    mix = sum((Counter(run["mix"]) for run in runs), Counter[str]())
    timed = [name for run in runs for name in run["latency_ns_by_procedure"]]
    return Slice(
        txn_per_s=sum(run["completed"] / run["seconds"] for run in runs),
        seconds=seconds,
        outcomes=Counter({name: sum(run[name] for run in runs) for name in OUTCOMES}),
        mix=mix,
        latency_ns=_histogram(run["latency_ns"] for run in runs),
        late_ns=sum(run["late_ns"] for run in runs),
        by_procedure={
            name: Slice(
                txn_per_s=sum(run["mix"][name] / run["seconds"] for run in runs),
                seconds=seconds,
                outcomes=Counter(completed=mix[name]),
                mix=Counter({name: mix[name]}),
                latency_ns=_histogram(run["latency_ns_by_procedure"].get(name, ()) for run in runs),
            )
            for name in dict.fromkeys([*mix, *timed])
        },
    )


def _histogram(buckets: Iterable[Iterable[tuple[int, int]]]) -> Counter[int]:
    return sum((Counter(dict(one)) for one in buckets), Counter())


def throughput(slices: Sequence[Slice]) -> Spread:
    return Spread.of([one.txn_per_s for one in slices])


def gain(slices: Sequence[Slice], baseline: Sequence[Slice]) -> Spread | None:
    """Compare each slice with the baseline's of the same round, which cancels drift."""
    return ratio_by_round([one.txn_per_s for one in slices], [one.txn_per_s for one in baseline])


def ratio_by_round(rates: Sequence[float], baseline: Sequence[float]) -> Spread | None:
    ratios = [rate / base for rate, base in zip(rates, baseline, strict=True) if base]
    return Spread.of(ratios) if ratios else None


def total_moved(slices: Iterable[Slice]) -> dict[str, float]:
    total: dict[str, float] = {}
    for one in slices:
        for name, amount in one.moved.items():
            total[name] = total.get(name, 0) + amount
    return total


def group(moved: Mapping[str, float], counter: str) -> dict[str, float]:
    """The amounts that are named `counter.label`, by label."""
    prefix = f"{counter}."
    return {name.removeprefix(prefix): n for name, n in moved.items() if name.startswith(prefix)}


def percentiles_us(histogram: Counter[int], percents: Sequence[float]) -> list[float | None]:
    values = sorted(value for value, count in histogram.items() if count)
    if not values:
        return [None] * len(percents)
    ranks = list(zip(values, accumulate(histogram[value] for value in values), strict=True))
    wanted = [histogram.total() * percent / 100 for percent in percents]
    return [next(value for value, rank in ranks if rank >= at - 1e-9) / 1000 for at in wanted]


def median_latency_us(one: Slice) -> float | None:
    return percentiles_us(one.latency_ns, [50])[0]


def without_overloaded(slices: Sequence[Slice]) -> list[Slice]:
    """Leave out those in which most requests waited behind a backlog, unless that is typical."""
    medians = [median_latency_us(one) or inf for one in slices]
    limit = OVERLOADED_LATENCY * median_low(medians or [inf])
    return [one for one, latency in zip(slices, medians, strict=True) if latency <= limit]
