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


def spread(result: Result, rung: str, field: str) -> Spread | None:
    """Over the rounds. A figure that is pooled over them has none."""
    values = [value for value in _rounds(result, rung, field) if value is not None]
    return Spread.of(values) if values else None


def field_ratio(result: Result, field: str, rung: str, baseline: str) -> Spread | None:
    """Round by round, unless the figure is pooled over them."""
    pairs = zip(_rounds(result, rung, field), _rounds(result, baseline, field), strict=False)
    ratios = [value / base for value, base in pairs if value is not None and base]
    return Spread.of(ratios) if ratios else None


def _rounds(result: Result, rung: str, field: str) -> list[float | None]:
    found = result["rungs"].get(rung, {})
    return list(found.get(f"{field}_slices", [found.get(field)]))


def oversubscribed(result: Result) -> bool:
    return bool(result["setup"]["busy_threads"] > result["setup"]["cpus"])
