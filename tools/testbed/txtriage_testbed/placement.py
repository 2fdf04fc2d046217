"""Which CPUs the server and the load side get when they share a machine."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, cycle, islice
from pathlib import Path

from txtriage_control import Deployment, target_of

MOST_LOAD_THREADS = 8  # They all feed one pipeline.


@dataclass(frozen=True)
class Placement:
    workers: tuple[int, ...]  # One CPU for each worker. It may repeat.
    others: tuple[int, ...]  # For the switch, the load generators and the controller.


def place(cpus: Sequence[int], workers: Sequence[int] | int) -> Placement:
    """Give the workers the CPUs that they name, or whole cores from the top. The rest is left."""
    cores = _whole_cores(cpus)
    if isinstance(workers, int):
        siblings = [cpu for cpu in cpus if cpu not in cores]
        workers = sorted(islice(cycle([*reversed(cores), *reversed(siblings)]), workers))
    taken = {thread for cpu in workers for thread in _threads_of_core(cpu)}
    whole_cores = sorted(set(cpus) - taken, key=lambda cpu: (cpu not in cores, cpu))
    others = whole_cores or [cpu for cpu in cpus if cpu not in workers] or cpus
    return Placement(tuple(workers), tuple(others))


def spare_cpus(cpus: Sequence[int], deployment: Deployment) -> list[int]:
    """For housekeeping on the server's machine. It shares a busy CPU only if there is no other."""
    others = place(cpus, deployment.server.cpus).others
    busy = switch_cpus(deployment)
    return [cpu for cpu in others if cpu not in busy] or [*others]


def log_cpus(cpus: Sequence[int], deployment: Deployment) -> list[int]:
    """Where NetSilo writes its log. Empty if there is none, or if the server is a user's own."""
    server = deployment.server
    if server.command or not server.data_dir:
        return []
    return list(server.log_cpus) or spare_cpus(cpus, deployment)


def with_workers(emulated: Deployment, workers: int) -> Deployment:
    """Place this many workers, and the switch, on the CPUs that this process may use.

    One switch thread keeps up with one worker. For more, the default hosts get threads on the
    cores that are left: a load generator and a sender on the server's link for each worker.
    """
    placement = place(sorted(os.sched_getaffinity(0)), workers)
    placed = emulated.but(
        switch=emulated.switch.but(cpu=placement.others[0]),
        server=emulated.server.but(cpus=placement.workers),
    )
    # The first core is the packet thread's, and the second that of the controller and the ticker.
    spare = _whole_cores(placement.others)[2:][: 2 * min(workers, MOST_LOAD_THREADS)]
    if workers == 1 or not spare or emulated.hosts != Deployment().hosts or port_cpus(emulated):
        return placed
    *cabled, load = emulated.hosts
    loads = [
        {"name": f"{load.name}{number + 1 if number else ''}", "kind": load.kind, "cpus": [cpu]}
        for number, cpu in enumerate(spare[::2])
    ]
    return placed.but(switch=placed.switch.but(link_cpus=spare[1::2]), hosts=[*cabled, *loads])


def switch_cpus(deployment: Deployment) -> list[int]:
    """The CPU of each thread of an emulation's switch. A real one has none on the server's host."""
    if not deployment.is_emulated:
        return []
    return [deployment.switch.cpu, *chain(*port_cpus(deployment).values())]


def port_cpus(deployment: Deployment) -> dict[int, tuple[int, ...]]:
    """The ports of the switch that have threads of their own, and the CPU of each."""
    if not target_of(deployment.switch).has_port_threads:
        return {}
    threads = {host: host.cpus[:1] for host in deployment.hosts if host.kind == "memory"}
    threads[deployment.server_host] = deployment.switch.link_cpus
    return {deployment.port_of(host): cpus for host, cpus in threads.items() if cpus}


def _whole_cores(cpus: Sequence[int]) -> list[int]:
    """One CPU of each core."""
    return [cpu for cpu in cpus if cpu == min(_threads_of_core(cpu) & set(cpus))]


def _threads_of_core(cpu: int) -> set[int]:
    with suppress(OSError):
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings")
        mask = int(path.read_text().replace(",", ""), 16)
        return {bit for bit in range(mask.bit_length()) if mask >> bit & 1}
    return {cpu}


def cpu_mask(cpus: Sequence[int]) -> str:
    """Write CPUs as sysfs reads them: hexadecimal, with a comma between groups of 32 bits."""
    mask = sum(1 << cpu for cpu in set(cpus))
    shifts = reversed(range(0, max(mask.bit_length(), 1), 32))
    return ",".join(f"{mask >> shift & 0xFFFFFFFF:08x}" for shift in shifts)
