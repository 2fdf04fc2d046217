"""Durable TPC-C beside in-memory TPC-C, and beside what the disk can write: `durability.py DIR...`.

Each run has a new database in one of the directories, and lasts through several checkpoints.
"""

import os
import random
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

from txtriage import lab

ROUNDS = 9
SECONDS = 5
IN_MEMORY_IN_FLIGHT = (2048, 16384)  # The better counts.
DURABLE_IN_FLIGHT = 16384  # Enough to cover a slow sync.
PROBE_BLOCK, PROBE_BLOCKS = os.urandom(4 << 20), 128


def written_megabytes() -> float:
    """To all of the machine's disks."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["pgpgout"]) * 1024 / 1e6


def run(data_dir: Path | None, in_flight: int) -> tuple[float, float]:
    """Transactions a second, and the megabytes a second that went to disk."""
    deployment = lab.Deployment.of({"server": {"data_dir": data_dir}})
    point = {"adaptive": lab.Point("adaptive", clients=512, in_flight=in_flight)}
    os.sync()
    with lab.start("tpcc", deployment=deployment, workers=1) as running:
        running.compare(point, seconds=0.5, rounds=1, paced=False)
        before, started = written_megabytes(), time.monotonic()
        (row,) = running.compare(point, seconds=SECONDS, rounds=1, paced=False)
        return row["txn_per_s"], (written_megabytes() - before) / (time.monotonic() - started)


def disk_rate(directory: str) -> float:
    """Megabytes a second, for a program that does nothing but append and sync."""
    with TemporaryFile(dir=directory, buffering=0) as file:
        started = time.monotonic()
        for _ in range(PROBE_BLOCKS):
            file.write(PROBE_BLOCK)
            os.fdatasync(file.fileno())
        return file.tell() / 1e6 / (time.monotonic() - started)


directories = sys.argv[1:]
in_memory: dict[int, list[float]] = {in_flight: [] for in_flight in IN_MEMORY_IN_FLIGHT}
durable: dict[str, list[tuple[float, float, float]]] = {name: [] for name in directories}
points: list[int | str] = [*in_memory, *durable]
for _ in range(ROUNDS):
    for point in random.sample(points, len(points)):
        if isinstance(point, int):
            in_memory[point].append(run(None, point)[0])
            continue
        with TemporaryDirectory(dir=point) as scratch:
            measured, written = run(Path(scratch).absolute(), DURABLE_IN_FLIGHT)
        durable[point].append((measured, written, disk_rate(point)))

best = max(in_memory.values(), key=median)
print(f"In memory: {median(best):,.0f} txn/s")
for name, runs in durable.items():
    rates, megabytes, possible = zip(*runs, strict=True)
    shares = [rate / base for rate, base in zip(rates, best, strict=True)]
    print(f"{name}: {median(rates):,.0f} txn/s, {lab.Spread.of(shares)}")
    print(f"  MB/s to disk: {lab.Spread.of(megabytes)}")
    print(f"  MB/s that it takes: {lab.Spread.of(possible)}")
