"""A number that the paper quotes, ours beside it, and the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from txtriage_experiments.slices import Spread

TOLERANCE = 0.25
RULE = (
    f"A claim is reproduced if our effect is within {TOLERANCE:.0%} of the paper's (5% for a share "
    "of local throughput), and is a trend "
    "only if it has the paper's direction in both quartiles but is stronger or weaker than that. "
    "An effect is the distance from no change. A figure has its weakest claim's verdict."
)


class Verdict(StrEnum):
    """From the strongest to the weakest."""

    REPRODUCED = "reproduced"
    TREND_ONLY = "trend only"
    DIFFERS = "differs"
    NOT_MEASURABLE = "not measurable"


@dataclass(frozen=True)
class Claim:
    """`neutral` is what `ours` would be if the effect did not exist.

    Where the paper gives a direction but no number, `paper` is any number in that direction, and
    `quoted` has its words. `obstacle` says why this machine cannot decide, whatever `ours` is.
    """

    what: str
    paper: float
    ours: Spread | None = None
    neutral: float = 1
    style: str = "{:.2f}x"
    quoted: str = ""
    obstacle: str = ""
    tolerance: float = TOLERANCE

    @property
    def verdict(self) -> Verdict:
        if self.obstacle or self.ours is None:
            return Verdict.NOT_MEASURABLE
        if min(self._effect(self.ours.low), self._effect(self.ours.high)) <= 0:
            return Verdict.DIFFERS
        if self.quoted or abs(self._effect(self.ours.median) - 1) > self.tolerance:
            return Verdict.TREND_ONLY
        return Verdict.REPRODUCED

    def cells(self) -> list[str]:
        """What, the paper's value, ours, and the verdict with its reason."""
        show = self.style.format
        ours, verdict = "-", str(self.verdict)
        if self.ours:
            ours = show(self.ours.median)
            if self.ours.low != self.ours.high:
                ours += f" ({show(self.ours.low)} to {show(self.ours.high)})"
        if self.verdict == Verdict.NOT_MEASURABLE:
            verdict += f": {self.obstacle or 'nothing completed'}"
        elif self.ours and self.verdict == Verdict.TREND_ONLY and not self.quoted:
            verdict += ": stronger" if self._effect(self.ours.median) > 1 else ": weaker"
        return [self.what, self.quoted or show(self.paper), ours, verdict]

    def _effect(self, value: float) -> float:
        """As a share of the paper's."""
        return (value - self.neutral) / ((self.paper - self.neutral) or 1)


def overall(claims: Iterable[Claim]) -> Verdict:
    measured = {claim.verdict for claim in claims} - {Verdict.NOT_MEASURABLE}
    return max(measured, key=list(Verdict).index, default=Verdict.NOT_MEASURABLE)
