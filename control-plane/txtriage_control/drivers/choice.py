"""Finds the driver and the program of a deployment's switch."""

from importlib import import_module

from txtriage_base.installed import installed
from txtriage_control.drivers.interface import Connector
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.switch import target_of


def connector(deployment: Deployment) -> Connector:
    """Read the program now, so that a bad one is refused early. The result takes an address."""
    switch, target = deployment.switch, target_of(deployment.switch)
    folder = switch.program or (installed(target.program) if target.program else None)
    connect: Connector = import_module(target.driver).connector(switch, folder)
    return connect
