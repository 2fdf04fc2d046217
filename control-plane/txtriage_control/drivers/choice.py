"""Picks the driver for a deployment's switch."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

from txtriage_base.installed import installed

from txtriage_control.drivers import p4runtime
from txtriage_control.drivers.driver import Driver
from txtriage_control.model.deployment import Deployment


def connector(deployment: Deployment) -> Callable[[str], AbstractAsyncContextManager[Driver]]:
    """Reads the program now, so that a bad one is refused before anything is written."""
    switch = deployment.switch
    program = p4runtime.load_program(switch.program or installed("p4/v1model"))
    return partial(p4runtime.connect, switch.device_id, program)
