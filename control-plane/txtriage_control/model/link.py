"""The `link` of an emulated host: what its cable does to frames, in each direction."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from txtriage_control.model.settings import Duration, Settings, quoted

LONGEST_DELAY = timedelta(seconds=10)
BANDWIDTHS = range(10**4, 10**11 + 1)
DECIMAL = r"(\d{1,12}(?:\.\d*)?|\.\d+)"


def _delay(delay: timedelta) -> timedelta:
    if delay > LONGEST_DELAY:
        raise ValueError(f"expected at most {LONGEST_DELAY.seconds}s.")
    return delay


def _percent(value: Any) -> float:
    """A bare 0.1 could be a share or a percentage."""
    match = re.fullmatch(rf"{DECIMAL} *%|0", str(value).strip())
    if not match or (percent := float(match[1] or 0)) > 100:
        raise ValueError(f"{quoted(value)} is not a percentage up to 100. Write one like 0.5%.")
    return percent


def _bits_per_second(value: Any) -> int:
    # A capital B alone would be bytes.
    match = re.fullmatch(rf"{DECIMAL} *([kKmMgG]|(?=b))(?:(?i:bits?)|b)?(?:ps|/s)?", str(value))
    if not match:
        raise ValueError(f"{quoted(value)} is not a rate in bits. Write one like 100Mbit or 1Gbit.")
    rate = round(float(match[1]) * {"k": 1e3, "m": 1e6, "g": 1e9}.get(match[2].lower(), 1))
    if rate not in BANDWIDTHS:
        raise ValueError(f"expected from 10kbit to 100Gbit, not {quoted(value)}.")
    return rate


Delay = Annotated[Duration, AfterValidator(_delay)]
Percent = Annotated[float, BeforeValidator(_percent), PlainSerializer(lambda n: f"{n:f}%")]
Bandwidth = Annotated[int, BeforeValidator(_bits_per_second), PlainSerializer(lambda n: f"{n}bit")]


class Link(Settings):
    delay: Delay | None = None
    loss: Percent | None = None
    bandwidth: Bandwidth | None = None
