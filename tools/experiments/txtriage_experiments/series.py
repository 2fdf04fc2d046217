"""Takes the slices of several rungs and loads in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from txtriage_base.errors import TxtriageError
from txtriage_experiments.meter import Meter
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import Rung
from txtriage_experiments.slices import Load, Slice

# A saturating run spends this share of its time in an open loop, at this share of its throughput.
LATENCY_TIME = 0.25
LATENCY_LOAD = 0.8


@dataclass
class Series:
    """The slices of one rung under one load, for throughput and for latency.

    If it is `paced`, each slice is followed by an open loop at a share of its throughput.
    """

    rung: Rung
    load: Load
    paced: bool
    slices: list[Slice] = field(default_factory=list, compare=False)
    open_loop: list[Slice] = field(default_factory=list, compare=False)


def measure_in_turn(
    meter: Meter,
    measured: Sequence[Series],
    progress: Progress,
    *,
    seconds: float,
    rounds: int | None,
    breakdown: bool,
) -> None:
    """Add `seconds` of slices to each series."""
    names = ", ".join(dict.fromkeys(one.rung.name for one in measured))
    progress.step(f"Measuring {names}", total=seconds * len(measured))
    for one in measured:
        _warm_up(meter, one.rung, one.load)

    def timed(rung: Rung, load: Load, length: float) -> Slice:
        meter.time_stages(breakdown)
        piece = meter.measure(rung, load, length)
        meter.time_stages(False)
        return piece

    # The rounds are counted from the time for throughput, so that its slices are long enough.
    share = 1 - LATENCY_TIME * any(one.paced for one in measured)
    for index, part in meter.schedule(range(len(measured)), seconds * share, rounds):
        one, length = measured[index], part / share
        if one.paced:
            peak = meter.measure(one.rung, one.load, length * (1 - LATENCY_TIME))
            one.slices.append(peak)
            # A machine's speed can change within a second, so only the last slice says what 80% is.
            if one.rung.policy and peak.txn_per_s:
                open_loop = paced_load(one.rung, one.load, peak.txn_per_s)
                one.open_loop.append(timed(one.rung, open_loop, length * LATENCY_TIME))
        else:
            one.slices.append(timed(one.rung, one.load, length))
        progress.advance(length)


def paced_load(rung: Rung, closed: Load, txn_per_s: float) -> Load:
    """Clients reach a pipelined rung's throughput only with requests that come in groups."""
    together = max(closed.in_flight // closed.clients, 1) if rung.pipelined else 1
    return replace(closed, in_flight=0, rate=LATENCY_LOAD * txn_per_s, together=together)


def _warm_up(meter: Meter, rung: Rung, load: Load) -> None:
    """Fault in the memory that a rung uses, and find out early if it does not work at all."""
    outcomes = meter.measure(rung, load, 0.1).outcomes
    if not outcomes["completed"] and outcomes["unknown"] + outcomes["failed"]:
        drops = meter.testbed.call("controller", "status")["counters"]["drops"]
        raise TxtriageError(
            f"No transaction completed on rung {rung.name}: {outcomes['failed']} failed and "
            f"{outcomes['unknown']} had no answer. The switch's drops: {drops}."
        )
