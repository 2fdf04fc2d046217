"""Durable TPC-C beside in-memory TPC-C, and beside what the disk can write: `durability.py DIR...`.

Name a directory on the disk, and one in memory such as /dev/shm, to tell the disk's cost from the
log's. Each run has a new database and lasts through several checkpoints.
"""

import os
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

ROUNDS = 5
SECONDS = 6
LOAD = Load(clients=512, in_flight=16384)  # Enough to cover a slow sync.
PROBE_BLOCK, PROBE_BLOCKS = os.urandom(4 << 20), 128


def written_megabytes() -> float:
    """To all of the machine's disks."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["pgpgout"]) * 1024 / 1e6


def run(data_dir: Path | None) -> tuple[Slice, float]:
    """Also return the megabytes a second that went to disk."""
    base, workload = demo_deployment(), resolve("tpcc")
    deployment = base.but(server=base.server.but(data_dir=data_dir))
    adaptive = rung("adaptive", base.policy, workload)
    with Progress() as steps, metered(emulate, deployment, workload, Options(), steps) as meter:
        meter.measure(adaptive, LOAD, 0.5)
        before = written_megabytes()
        measured = meter.measure(adaptive, LOAD, SECONDS)
        return measured, (written_megabytes() - before) / measured.moved_seconds


def disk_rate(directory: str) -> float:
    """Megabytes a second, for a program that does nothing but append and sync."""
    with TemporaryFile(dir=directory, buffering=0) as file:
        started = time.monotonic()
        for _ in range(PROBE_BLOCKS):
            file.write(PROBE_BLOCK)
            os.fdatasync(file.fileno())
        return file.tell() / 1e6 / (time.monotonic() - started)


in_memory: list[Slice] = []
durable: dict[str, list[tuple[Slice, float, float]]] = {name: [] for name in sys.argv[1:]}
for _ in range(ROUNDS):
    in_memory.append(run(None)[0])
    for name, runs in durable.items():
        with TemporaryDirectory(dir=name) as scratch:
            runs.append((*run(Path(scratch).absolute()), disk_rate(name)))

print(f"In memory: {throughput(in_memory).median:,.0f} txn/s")
for name, runs in durable.items():
    slices, written, possible = zip(*runs, strict=True)
    print(f"{name}: {throughput(slices).median:,.0f} txn/s, {gain(slices, in_memory)}")
    print(f"  MB/s to disk: {Spread.of(written)}\n  MB/s that it takes: {Spread.of(possible)}")
