"""A rung's slices as the fields of the JSON result. A field that does not apply is None."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from txtriage_experiments.slices import (
    OUTCOMES,
    Slice,
    gain,
    group,
    median_latency_us,
    percentiles_us,
    throughput,
    total_moved,
    without_overloaded,
)

# Cores that work for this share of the time are saturated.
SATURATED = 0.9
SERVER_STAGES = ("kernel_receive", "waiting", "execution", "send")
CURVE_PERCENTS = [1, *range(5, 100, 5), 97, 98, 99, 99.5, 99.9]


def summarise(
    slices: Sequence[Slice], open_loop: Sequence[Slice], baseline: Sequence[Slice]
) -> dict[str, Any]:
    """`slices` give throughput and costs, and `open_loop` latency. They may be the same."""
    rate = throughput(slices)
    ratio = gain(slices, baseline)
    outcomes = sum((one.outcomes for one in slices), Counter[str]())
    if open_loop is not slices:
        outcomes = sum((one.outcomes for one in open_loop), outcomes)
    mix = _shares(sum((one.mix for one in slices), Counter[str]()))
    return {
        "txn_per_s": rate.median,
        "tpmc": 60 * rate.median * mix["new_order"] if "new_order" in mix else None,
        "txn_per_s_quartiles": [rate.low, rate.high],
        "txn_per_s_slices": [one.txn_per_s for one in slices],
        "gain": ratio and asdict(ratio),
        **_latency(open_loop),
        **_steady_latency(open_loop),
        **_costs(slices),
        **{name: outcomes[name] for name in OUTCOMES},
        "mix": mix,
    }


def _latency(slices: Sequence[Slice]) -> dict[str, Any]:
    histogram = sum((one.latency_ns for one in slices), Counter[int]())
    curve = dict(zip(CURVE_PERCENTS, percentiles_us(histogram, CURVE_PERCENTS), strict=True))
    return {
        "p50_us": curve[50],
        "p99_us": curve[99],
        "p999_us": curve[99.9],
        "latency_unsent_share": sum(one.outcomes["unsent"] for one in slices)
        / max(histogram.total(), 1),
        "latency_at_txn_per_s": throughput(slices).median if histogram else None,
        "breakdown_us": _breakdown(slices, histogram),
        "late_us": _per(sum(one.late_ns for one in slices) / 1000, histogram.total()),
        "latency_curve_us": [list(point) for point in curve.items()] if histogram else [],
    }


def _steady_latency(slices: Sequence[Slice]) -> dict[str, Any]:
    """One slice with a backlog can be the whole tail, so this tells it from the usual latency."""
    steady = without_overloaded(slices)
    p50, p99 = percentiles_us(sum((one.latency_ns for one in steady), Counter[int]()), [50, 99])
    return {
        "p50_us_slices": [median_latency_us(one) for one in slices],
        "overloaded_slices": len(slices) - len(steady),
        "steady_p50_us": p50,
        "steady_p99_us": p99,
    }


def _breakdown(slices: Sequence[Slice], latency_ns: Counter[int]) -> dict[str, float] | None:
    """Mean times, since only means add up. The switch's is what the server's timestamps leave."""
    stages = group(total_moved(slices), "stages")
    if not latency_ns or not stages.get("requests"):
        return None
    total = sum(value * count for value, count in latency_ns.items()) / latency_ns.total() / 1000
    server = {name: stages[f"{name}_ns"] / stages["requests"] / 1000 for name in SERVER_STAGES}
    return {"switch": max(total - sum(server.values()), 0), **server}


def _costs(slices: Sequence[Slice]) -> dict[str, Any]:
    moved = total_moved(slices)
    seconds = sum(one.moved_seconds for one in slices)
    transactions, packets = moved["transactions"], moved.get("packets")
    drains = _shares(group(moved, "drains"))
    server_busy = _per(moved["server_busy_seconds_each"], seconds)
    load_busy = _per(moved.get("load_busy_seconds_each"), seconds)
    return {
        "server_cpu_us_per_txn": _per(moved["server_busy_seconds"], transactions / 1e6),
        "switch_cpu_us_per_txn": _per(moved.get("pipeline_seconds"), transactions / 1e6),
        "txns_per_packet": _per(transactions, packets),
        "on_core_share": _per(moved.get("on_core_packets"), packets),
        "aborts_per_s": _per(moved["aborts"], seconds),
        "ways": _shares(group(moved, "ways")),
        "drains": drains,
        "ticked_share": drains.get("ticked", 0.0) if drains else None,
        "drops": {cause: int(count) for cause, count in group(moved, "drops").items() if count},
        "server_busy_share": server_busy and min(server_busy, 1.0),
        "load_busy_share": load_busy and min(load_busy, 1.0),
    }


def limited_by(rung: Mapping[str, Any]) -> str:
    """Name what kept a saturating run from going faster."""
    if (rung["server_busy_share"] or 0) >= SATURATED:
        return "server"
    return "load side" if (rung["load_busy_share"] or 0) >= SATURATED else "requests in flight"


def _shares(counts: Mapping[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {name: count / total for name, count in counts.items() if count}


def _per(amount: float | None, unit: float | None) -> float | None:
    # Idle time is counted in hundredths of a second, so a little work can read as less than none.
    return max(amount, 0) / unit if amount is not None and unit else None
