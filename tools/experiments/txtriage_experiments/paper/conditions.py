"""The conditions that a run was measured under, and whether they allow a verdict."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from txtriage_experiments.bench import Result
from txtriage_testbed.testbed import Testbed

QUICK_SECONDS = 2
FULL_SECONDS = 10
FEWEST_ROUNDS = 5
MOST_FOREIGN_CORES = 0.15  # Beyond those that the run leaves idle.
KERNEL_THREAD = 0x00200000  # PF_KTHREAD. They do our network's work too.


class ForeignWork:
    """Measures what else an emulation's machine does, from now on."""

    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self._started, self._before = time.monotonic(), self._clock()

    def cores(self) -> float:
        """How many it kept busy on average."""
        return max(self._clock() - self._before, 0) / (time.monotonic() - self._started)

    def _clock(self) -> float:
        ours = sum(map(self._testbed.cpu_seconds, self._testbed.programs)) + time.process_time()
        return all_programs_cpu_seconds() - ours


def all_programs_cpu_seconds() -> float:
    """Of every process and the children that it outlived, and what a hypervisor took."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_bytes().rpartition(b")")[2].split()
            if not int(fields[6]) & KERNEL_THREAD:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def doubt(results: Iterable[Result]) -> str:
    """Why no verdict should rest on these runs, or nothing. A steady disturbance has no spread."""
    for result in results:
        setup, foreign = result["setup"], result.get("foreign_cores") or 0
        if foreign - max((os.cpu_count() or 0) - setup["busy_threads"], 0) > MOST_FOREIGN_CORES:
            return f"other work took {foreign:.2f} cores during the run; repeat it with --fresh"
        if setup["rounds"] < FEWEST_ROUNDS:
            return f"{setup['rounds']} rounds are too few to know the spread"
        if lost := sum(rung["failed"] + rung["unknown"] for rung in result["rungs"].values()):
            return f"{lost:,} requests failed or had no answer"
    return ""


def describe(results: Iterable[Result]) -> str:
    """Where, for how long and when the oldest of some runs was measured."""
    if not (oldest := min(results, key=lambda one: one["measured_at"], default=None)):
        return ""
    setup = oldest["setup"]
    where = f"Emulated on {setup['cpus']} CPUs" if setup["emulated"] else "On real hosts"
    quick = "a quick run of " if setup["seconds"] < FULL_SECONDS else ""
    return f"{where}: {quick}{setup['seconds']:g} s per rung, measured {oldest['measured_at']}."


def cache_notice(results: Iterable[Result]) -> str:
    if any(one["cached"] for one in results):
        return "Cached from an earlier command. --fresh measures it again."
    return ""
