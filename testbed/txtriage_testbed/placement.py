"""Which CPUs the server and the load side get when they share a machine."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from txtriage_control import Deployment


@dataclass(frozen=True)
class Placement:
    workers: tuple[int, ...]  # One CPU for each worker. It may repeat.
    others: tuple[int, ...]  # For the switch, the load generators and the controller.


def place(cpus: Sequence[int], workers: Sequence[int] | int) -> Placement:
    """Give the workers the CPUs that they name, or whole cores from the top. The rest is left."""
    cores = [cpu for cpu in cpus if cpu == min(_threads_of_core(cpu) & set(cpus))]
    if isinstance(workers, int):
        siblings = [cpu for cpu in cpus if cpu not in cores]
        workers = sorted(islice(cycle([*reversed(cores), *reversed(siblings)]), workers))
    taken = {thread for cpu in workers for thread in _threads_of_core(cpu)}
    whole_cores = sorted(set(cpus) - taken, key=lambda cpu: (cpu not in cores, cpu))
    others = whole_cores or [cpu for cpu in cpus if cpu not in workers] or cpus
    return Placement(tuple(workers), tuple(others))


def with_workers(emulated: Deployment, workers: int) -> Deployment:
    """Place this many workers, and the switch, on the CPUs that this process may use."""
    placement = place(sorted(os.sched_getaffinity(0)), workers)
    return emulated.but(
        switch=emulated.switch.but(cpu=placement.others[0]),
        server=emulated.server.but(cpus=placement.workers),
    )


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
