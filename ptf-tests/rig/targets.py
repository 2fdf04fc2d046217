"""Connects to the switch under test."""

import atexit
from functools import cache
from pathlib import Path

from ptf.testutils import test_params_get

from rig.launching import DEVICE_ID
from rig.switch import SwitchUnderTest
from rig.tables import Tables
from txtriage_control import Deployment, limits
from txtriage_control.drivers.choice import connector
from txtriage_control.model.switch import Switch
from txtriage_control.program import program_of
from txtriage_control.tables import splitting, ticks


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
    plumbing = dict([*splitting.entries(program_of(switch)), *ticks.entries()])
    return SwitchUnderTest(tables, limits.limits_of(switch), plumbing)
