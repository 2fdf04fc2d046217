"""Picks the driver for a deployment's switch."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

from txtriage_base.installed import installed
from txtriage_control.drivers.interface import Driver
from txtriage_control.model.deployment import Deployment


def connector(deployment: Deployment) -> Callable[[str], AbstractAsyncContextManager[Driver]]:
    """Read the program now, so that a bad one is refused early. The result takes an address.

    Only one driver is imported: each registers its own copy of gRPC's status messages.
    """
    switch = deployment.switch
    if switch.is_hardware:
        from txtriage_control.drivers.bfrt import driver as bfrt
        from txtriage_control.drivers.bfrt.program import find_program

        files = find_program(switch.program) if switch.program else None
        return partial(bfrt.connect, switch, files)

    from txtriage_control.drivers.p4runtime import driver as p4runtime

    program = p4runtime.load_program(switch.program or installed("p4/v1model"))
    return partial(p4runtime.connect, switch.device_id, program)
