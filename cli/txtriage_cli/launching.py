"""Picks the testbed for a deployment, and refuses what cannot run before anything is started."""

from collections.abc import Iterable

from txtriage_base.errors import InputError
from txtriage_control import Announcement, Deployment, Policy, SettingError, TransactionType, plan
from txtriage_mininet.emulation import emulate, require_emulable
from txtriage_mininet.privilege import announce_root
from txtriage_testbed.rdma import require_soft_roce
from txtriage_testbed.testbed import Launcher
from txtriage_workloads import Workload, resolve


def workload_of(deployment: Deployment) -> Workload:
    settings = deployment.workload
    if "workers" in settings.options:
        raise SettingError("there is one for each of `server.cpus`.", "workload", "workers")
    try:
        return resolve(settings.name, workers=len(deployment.server.cpus), **settings.options)
    except InputError as error:
        raise SettingError(str(error), "workload") from None


def expected_server(deployment: Deployment, workload: Workload) -> Announcement:
    types = [TransactionType(kind.name, kind.argument_bytes) for kind in workload.types]
    return Announcement.expected(deployment.server.cpus, workload.partitions, types)


def require_legal(deployment: Deployment, workload: Workload, policies: Iterable[Policy]) -> None:
    """Raise, naming the largest legal batch, if the switch cannot hold one of the policies."""
    server = expected_server(deployment, workload)
    for policy in policies:
        plan(deployment.but(policy=policy), server)


def launcher_for(deployment: Deployment) -> Launcher:
    """An emulation asks for root here."""
    if not deployment.is_emulated:
        from txtriage_testbed.real_hosts import connect  # asyncssh is slow to import.

        return connect
    require_emulable(deployment)
    if deployment.server.transport == "rdma":
        require_soft_roce()
    announce_root()
    return emulate
