"""What a deployment's switch can hold, and how long its tick may therefore be."""

from dataclasses import replace
from datetime import timedelta

from txtriage_control.model.switch import Switch, target_of
from txtriage_control.program import program_of
from txtriage_control.targets import TARGETS, bmv2, embedded, tofino, tofino2
from txtriage_control.targets.target import Limits

__all__ = ["BMV2", "EMBEDDED", "TOFINO", "TOFINO2", "Limits", "limits_of", "tick_interval"]

EMBEDDED = embedded.EMBEDDED.limits
BMV2 = bmv2.BMV2.limits
TOFINO = tofino.TOFINO.limits
TOFINO2 = tofino2.TOFINO2.limits
BMV2_GROWTH_BYTES = bmv2.GROWTH_BYTES


def limits_of(switch: Switch) -> Limits:
    own = target_of(switch).limits
    if switch.program and (less := program_of(switch).within(own)) != own:
        own = replace(less, name=f"{own.name} with the program in {switch.program}")
    if switch.limits in (None, switch.target):
        return own
    return own.held_to(TARGETS[switch.limits].limits)


def tick_interval(switch: Switch, queues: int) -> timedelta:
    """A tick makes one pass through the pipeline for each queue.

    The default keeps that under a tenth of a software switch's time. It must also outlast a
    batch's round trip, or ticks drain queues that were about to fill.
    """
    target = target_of(switch)
    usual_us = max(target.shortest_tick_us, target.tick_us_per_queue * queues)
    return switch.tick or timedelta(microseconds=usual_us)
