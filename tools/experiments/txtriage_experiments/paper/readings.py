"""Reads the quantities that the paper quotes out of benchmark results."""

from txtriage_experiments.bench import Result
from txtriage_experiments.slices import Spread, ratio_by_round


def ratio(result: Result, rung: str, baseline: str) -> Spread | None:
    """Of throughput, round by round. None if either rung was not run."""
    rungs = result["rungs"]
    if rung not in rungs or baseline not in rungs:
        return None
    return ratio_by_round(rungs[rung]["txn_per_s_slices"], rungs[baseline]["txn_per_s_slices"])


def overhead(result: Result, rung: str = "udp") -> Spread | None:
    """The share of local throughput that the network costs."""
    kept = ratio(result, rung, "local")
    return kept and Spread(1 - kept.median, 1 - kept.high, 1 - kept.low)


def field_ratio(result: Result, field: str, rung: str, baseline: str) -> Spread | None:
    """Of a figure that is pooled over the rounds, and so has no spread."""
    value, base = (result["rungs"].get(name, {}).get(field) for name in (rung, baseline))
    return Spread.of([value / base]) if value is not None and base else None


def oversubscribed(result: Result) -> bool:
    return bool(result["setup"]["busy_threads"] > result["setup"]["cpus"])
