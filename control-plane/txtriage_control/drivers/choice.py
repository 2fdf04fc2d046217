"""Picks the driver for a deployment's switch."""

from functools import partial

from txtriage_base.installed import installed

from txtriage_control.drivers import p4runtime
from txtriage_control.drivers.driver import Connect
from txtriage_control.model.deployment import Deployment


def connector(deployment: Deployment, address: str) -> Connect:
    """Reads the program now, so that a bad one is refused before anything is written."""
    switch = deployment.switch
    program = p4runtime.load_program(switch.program or installed("p4/v1model"))
    return partial(p4runtime.connect, address, switch.device_id, program)
