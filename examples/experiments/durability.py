"""Durable TPC-C beside in-memory TPC-C, and beside what the disk can write: `durability.py DIR...`.

Each run has a new database in one of the directories, and lasts through several checkpoints.
"""

import os
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from txtriage_experiments.bench import metered
from txtriage_experiments.demo import demo_deployment
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import rung
from txtriage_experiments.slices import Load, Slice, Spread, gain, throughput
from txtriage_mininet.emulation import emulate
from txtriage_testbed.testbed import Options
from txtriage_workloads import resolve

ROUNDS = 9
SECONDS = 5
IN_MEMORY_IN_FLIGHT = (2048, 16384)  # The better counts.
DURABLE_IN_FLIGHT = 16384  # Enough to cover a slow sync.
PROBE_BLOCK, PROBE_BLOCKS = os.urandom(4 << 20), 128


def written_megabytes() -> float:
    """To all of the machine's disks."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["pgpgout"]) * 1024 / 1e6


def run(data_dir: Path | None, in_flight: int) -> tuple[Slice, float]:
    """Also return the megabytes a second that went to disk."""
    base, workload = demo_deployment(), resolve("tpcc")
    deployment = base.but(server=base.server.but(data_dir=data_dir))
    adaptive, load = rung("adaptive", base.policy, workload), Load(512, in_flight)
    os.sync()
    with Progress() as steps, metered(emulate, deployment, workload, Options(), steps) as meter:
        meter.measure(adaptive, load, 0.5)
        before = written_megabytes()
        measured = meter.measure(adaptive, load, SECONDS)
        return measured, (written_megabytes() - before) / measured.moved_seconds


def disk_rate(directory: str) -> float:
    """Megabytes a second, for a program that does nothing but append and sync."""
    with TemporaryFile(dir=directory, buffering=0) as file:
        started = time.monotonic()
        for _ in range(PROBE_BLOCKS):
            file.write(PROBE_BLOCK)
            os.fdatasync(file.fileno())
        return file.tell() / 1e6 / (time.monotonic() - started)


directories = sys.argv[1:]
in_memory: dict[int, list[Slice]] = {in_flight: [] for in_flight in IN_MEMORY_IN_FLIGHT}
durable: dict[str, list[tuple[Slice, float, float]]] = {name: [] for name in directories}
points: list[int | str] = [*in_memory, *durable]
for _ in range(ROUNDS):
    for point in random.sample(points, len(points)):
        if isinstance(point, int):
            in_memory[point].append(run(None, point)[0])
            continue
        with TemporaryDirectory(dir=point) as scratch:
            measured, written = run(Path(scratch).absolute(), DURABLE_IN_FLIGHT)
        durable[point].append((measured, written, disk_rate(point)))

best = max(in_memory.values(), key=lambda slices: throughput(slices).median)
print(f"In memory: {throughput(best).median:,.0f} txn/s")
for name, runs in durable.items():
    slices, rates, possible = zip(*runs, strict=True)
    print(f"{name}: {throughput(slices).median:,.0f} txn/s, {gain(slices, best)}")
    print(f"  MB/s to disk: {Spread.of(rates)}\n  MB/s that it takes: {Spread.of(possible)}")
