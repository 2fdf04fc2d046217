"""A number that the paper quotes, ours beside it, and the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from txtriage_experiments.slices import Spread

TOLERANCE = 0.25
RULE = (
    "An effect is the distance from no change. A claim is reproduced if both quartiles of our "
    f"effect are within {TOLERANCE:.0%} of the paper's (5% for a share of local throughput), or "
    "a gain is beyond that. It is a trend only if both have its direction and another size. "
    "It is inconclusive if the quartiles would get different verdicts, the run was disturbed or "
    "too short, or the paper measured something else. A figure has its weakest claim's verdict."
)


class Verdict(StrEnum):
    """From the strongest to the weakest."""

    REPRODUCED = "reproduced"
    TREND_ONLY = "trend only"
    INCONCLUSIVE = "inconclusive"
    DIFFERS = "differs"
    NOT_MEASURABLE = "not measurable"


@dataclass(frozen=True)
class Claim:
    """`neutral` is what `ours` would be if the effect did not exist.

    Where the paper gives a direction but no number, `paper` is any number in that direction, and
    `quoted` has its words. `obstacle` says why this machine cannot decide, whatever `ours` is,
    and `doubt` why this run cannot. More of a gain than the paper's bears it out. More of a cost
    does not.
    """

    what: str
    paper: float
    ours: Spread | None = None
    neutral: float = 1
    style: str = "{:.2f}x"
    quoted: str = ""
    obstacle: str = ""
    tolerance: float = TOLERANCE
    doubt: str = ""
    is_cost: bool = False

    @property
    def verdict(self) -> Verdict:
        return self._judgement()[0]

    def cells(self) -> list[str]:
        """What, the paper's value, ours, and the verdict with its reason."""
        show, ours = self.style.format, "-"
        if self.ours:
            ours = show(self.ours.median)
            if self.ours.low != self.ours.high:
                ours += f" ({show(self.ours.low)} to {show(self.ours.high)})"
        verdict = ": ".join(filter(None, self._judgement()))
        return [self.what, self.quoted or show(self.paper), ours, verdict]

    def _judgement(self) -> tuple[Verdict, str]:
        if self.obstacle or self.ours is None:
            return Verdict.NOT_MEASURABLE, self.obstacle or "nothing completed"
        if self.doubt:
            return Verdict.INCONCLUSIVE, self.doubt
        least, most = sorted(map(self._effect, (self.ours.low, self.ours.high)))
        if most <= 0:
            return Verdict.DIFFERS, "no change, or the other way"
        if least <= 0:
            return Verdict.INCONCLUSIVE, "the quartiles lie on both sides of no change"
        if self.quoted:
            return Verdict.TREND_ONLY, "the paper gives no number"
        floor, ceiling = 1 - self.tolerance, 1 + self.tolerance
        if most < floor:
            return Verdict.TREND_ONLY, "weaker"
        if least > ceiling:
            return (
                (Verdict.TREND_ONLY, "a larger cost")
                if self.is_cost
                else (Verdict.REPRODUCED, "stronger")
            )
        if least < floor or (most > ceiling and self.is_cost):
            return Verdict.INCONCLUSIVE, "the spread covers both the paper's size and another"
        return Verdict.REPRODUCED, ""

    def _effect(self, value: float) -> float:
        """As a share of the paper's."""
        return (value - self.neutral) / ((self.paper - self.neutral) or 1)


def overall(claims: Iterable[Claim]) -> Verdict:
    measured = {claim.verdict for claim in claims} - {Verdict.NOT_MEASURABLE}
    return max(measured, key=list(Verdict).index, default=Verdict.NOT_MEASURABLE)
