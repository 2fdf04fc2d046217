"""Searches for the policy that runs the most transactions within a latency budget."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from statistics import median

from txtriage_base.errors import InputError
from txtriage_control import Policy, Rule
from txtriage_experiments.bench import check_database, in_flight_for, with_wrong_results
from txtriage_experiments.meter import Meter
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import Rung, rules_by_type, rung
from txtriage_experiments.slices import Load, Slice, Spread, percentiles_us, throughput
from txtriage_workloads import Workload

BASELINE = "udp"
BATCH_SIZES = (4, 13, None)  # None is the largest legal.
HALVINGS = 6
CONFIRMATIONS = 3
# A rate is sustained if this share of it is answered.
SUSTAINED = 0.95
# A smaller gain is not worth a programmable switch, and is hard to tell from noise.
WORTHWHILE_GAIN = 1.05


@dataclass(frozen=True)
class Search:
    p99_us: float
    clients: int
    seconds: float  # For each candidate at each rate.


@dataclass
class Bracket:
    """A candidate met the budget at `met` transactions a second, and misses it at `missed`."""

    met: float
    missed: float

    @property
    def middle(self) -> float:
        return (self.met + self.missed) / 2


@dataclass(frozen=True)
class Outcome:
    """`rate`, `baseline_rate` and `gain` come from fresh runs of the winner beside the baseline."""

    candidates: Mapping[str, Bracket]
    best: Rung
    rate: float
    baseline_rate: float
    gain: Spread | None  # None if the baseline never met the budget.
    consistent: bool | None = None  # By the workload's checker, if the server has one.
    violations: Sequence[str] = ()

    @property
    def pays(self) -> bool:
        if self.consistent is False:
            return False
        return self.gain.low >= WORTHWHILE_GAIN if self.gain else self.rate > 0


def groupings(workload: Workload, base: Policy) -> dict[str, Sequence[Rule]]:
    """The distinct ways to share queues among the types."""
    ways: dict[str, Sequence[Rule]] = {"one queue": ()}
    groups = {kind.group for kind in workload.types}
    if len(groups) > 1:
        ways["advised groups"] = rules_by_type(workload)
    if len(workload.types) > len(groups):
        ways["a queue per type"] = [Rule(each=("type",))]
    if base.rules:
        ways["your rules"] = base.rules
    return ways


def candidates(workload: Workload, base: Policy) -> Iterator[Rung]:
    batchings = [("fixed", base.window), *(("adaptive", window) for window in (1, 2, 4))]
    for (grouping, rules), (batching, window) in product(
        groupings(workload, base).items(), batchings
    ):
        # An adaptive batch is only as large as the load makes it, so a lower limit gains nothing.
        for size in BATCH_SIZES if batching == "fixed" else [None]:
            detail = f"size {size or 'largest'}" if batching == "fixed" else f"window {window}"
            policy = base.but(batching=batching, window=window, batch_size=size, rules=rules)
            yield Rung(f"{grouping}, {batching}, {detail}", policy)


def meets(slices: Sequence[Slice], rate: float, p99_us: float) -> bool:
    """The median slice decides, so that one stall of the machine does not."""
    tails = [percentiles_us(one.latency_ns, [99])[0] or float("inf") for one in slices]
    return median(tails) <= p99_us and throughput(slices).median >= SUSTAINED * rate


def calibrate(meter: Meter, workload: Workload, search: Search, progress: Progress) -> Outcome:
    testbed, base = meter.testbed, meter.testbed.deployment.policy
    baseline = rung(BASELINE, base, workload)
    rungs, plans = {BASELINE: baseline}, []
    for candidate in candidates(workload, base):
        assert candidate.policy is not None
        with suppress(InputError):  # The target cannot hold it.
            plans.append(testbed.apply(candidate.policy, dry_run=True))
            rungs[candidate.name] = candidate

    progress.step(f"Saturating {len(rungs) - 1} policies")
    full = Load(search.clients, in_flight_for(testbed, plans, search.clients))
    saturated = meter.interleave({name: (one, full) for name, one in rungs.items()}, search.seconds)
    peaks = {name: throughput(slices).median for name, slices in saturated.items()}

    progress.step("Finding the highest rate of each within the budget", total=HALVINGS)
    brackets = {name: Bracket(0, peak) for name, peak in peaks.items()}
    for _ in range(HALVINGS):
        leader = max(one.met for name, one in brackets.items() if name != BASELINE)
        hopeful = {n: one for n, one in brackets.items() if one.missed > leader or n == BASELINE}
        _halve(meter, rungs, hopeful, search)
        progress.advance(1)
    best = max((name for name in brackets if name != BASELINE), key=lambda n: brackets[n].met)

    # The best of many noisy figures is too good, so the winner is measured again.
    progress.step(f"Confirming {best}", total=CONFIRMATIONS * HALVINGS)
    pairs = []
    for _ in range(CONFIRMATIONS):
        pair = {name: Bracket(0, peaks[name]) for name in (best, BASELINE)}
        for _ in range(HALVINGS):
            _halve(meter, rungs, pair, search)
            progress.advance(1)
        pairs.append((pair[best].met, pair[BASELINE].met))
    gains = [rate / plain for rate, plain in pairs if plain]
    rate, baseline_rate = map(median, zip(*pairs, strict=True))
    gain = Spread.of(gains) if baseline_rate else None

    progress.step("Checking the database")
    wrong = sum(one.outcomes["wrong"] for slices in saturated.values() for one in slices)
    found = with_wrong_results(check_database(testbed), wrong)
    return Outcome(
        brackets, rungs[best], rate, baseline_rate, gain, found["consistent"], found["violations"]
    )


def _halve(
    meter: Meter, rungs: Mapping[str, Rung], brackets: Mapping[str, Bracket], search: Search
) -> None:
    load = Load(search.clients)
    points = {
        name: (rungs[name], replace(load, rate=bracket.middle))
        for name, bracket in brackets.items()
        if bracket.middle >= 1
    }
    for name, slices in meter.interleave(points, search.seconds).items():
        bracket = brackets[name]
        if meets(slices, bracket.middle, search.p99_us):
            bracket.met = bracket.middle
        else:
            bracket.missed = bracket.middle
