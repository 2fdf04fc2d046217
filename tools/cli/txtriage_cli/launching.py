"""Picks the workload and the testbed that a deployment names."""

import re

from txtriage_base.errors import InputError
from txtriage_control import Deployment, SettingError
from txtriage_mininet.emulation import emulate, require_emulable
from txtriage_mininet.privilege import announce_root
from txtriage_testbed.preflight import (
    expected_server,
    require_distinct_loads,
    require_legal,
    require_reachable,
)
from txtriage_testbed.rdma import require_soft_roce
from txtriage_testbed.testbed import Launcher
from txtriage_workloads import Workload, resolve

__all__ = ["expected_server", "launcher_for", "require_legal", "workload_of"]


def workload_of(deployment: Deployment) -> Workload:
    settings = deployment.workload
    if "workers" in settings.options:
        raise SettingError("there is one for each of `server.cpus`.", "workload", "workers")
    try:
        return resolve(settings.name, workers=len(deployment.server.cpus), **settings.options)
    except InputError as error:
        # A workload quotes the option that it refuses.
        quoted = [key for key in re.findall(r'"([^"]*)"', str(error)) if key in settings.options]
        raise SettingError(str(error), "workload", *quoted[:1]) from None


def launcher_for(deployment: Deployment) -> Launcher:
    """An emulation asks for root here."""
    require_distinct_loads(deployment)
    if not deployment.is_emulated:
        from txtriage_testbed.real_hosts import connect  # asyncssh is slow to import.

        require_reachable(deployment)
        return connect
    require_emulable(deployment)
    if deployment.server.transport == "rdma":
        require_soft_roce()
    announce_root()
    return emulate
