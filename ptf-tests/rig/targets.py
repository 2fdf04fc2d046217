"""The switch under test: how to reach its tables, and what it can hold."""

import atexit
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ptf.testutils import test_params_get

from rig.launching import DEVICE_ID
from rig.tables import Tables
from txtriage_control import Deployment, limits
from txtriage_control.drivers.choice import connector
from txtriage_control.model.switch import Switch
from txtriage_control.tables import splitting, ticks
from txtriage_control.tables.entries import Contents


@dataclass(frozen=True)
class Target:
    tables: Tables
    limits: limits.Limits
    plumbing: Contents

    # How long a frame may still be going round inside the switch after a later one has left.
    settle_s: float = 0
    is_tofino = False

    def comparable(self, frame):
        """As much of a frame as the target promises to get right."""
        return frame


@cache
def target():
    """The one that the runner names in PTF's test parameters."""
    parameters = test_params_get()
    if "deployment" in parameters:
        from rig.tofino import connect  # One process can import only one of the drivers.

        return connect(Path(parameters["deployment"]), float(parameters["settle_s"]))
    switch = Switch(
        target=parameters["target"], program=Path(parameters["program"]), device_id=DEVICE_ID
    )
    tables = Tables(connector(Deployment(switch=switch))(parameters["address"]))
    atexit.register(tables.close)
    plumbing = dict([*splitting.entries(), *ticks.entries()])
    return Target(tables, limits.limits_of(switch), plumbing)
