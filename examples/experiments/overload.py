"""Goodput and memory at three times the peak throughput: `overload.py WORKLOAD RUNG`."""

import sys

from txtriage_experiments.bench import metered
from txtriage_experiments.demo import demo_deployment
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import rung
from txtriage_experiments.slices import Load, gain, throughput
from txtriage_mininet.emulation import emulate
from txtriage_testbed.testbed import Options
from txtriage_workloads import resolve

CLIENTS = 1024
ROUNDS = 9
SECONDS = 4
WATCHED = ("server", "switch")  # The load generator is in the switch.

deployment, workload = demo_deployment(), resolve(sys.argv[1])
chosen = rung(sys.argv[2], deployment.policy, workload)
with Progress() as progress, metered(emulate, deployment, workload, Options(), progress) as meter:
    closed = {number: (chosen, Load(CLIENTS, number)) for number in (1024, 4096)}
    peaks = {key: throughput(one).median for key, one in meter.interleave(closed, 0.75).items()}
    best = max(peaks, key=lambda number: peaks[number])
    loads = (Load(CLIENTS, best), Load(CLIENTS, rate=3 * peaks[best]))
    rounds, mebibytes = [], []
    for _ in range(ROUNDS):
        rounds.append([meter.measure(chosen, load, SECONDS) for load in loads])
        mebibytes.append([meter.testbed.resident_bytes(name) >> 20 for name in WATCHED])

at_peak, overloaded = zip(*rounds, strict=True)
print(f"Peak: {throughput(at_peak).median:,.0f} txn/s. Overloaded: {gain(overloaded, at_peak)}")
for name, sizes in zip(WATCHED, zip(*mebibytes, strict=True), strict=True):
    print(f"MiB of the {name} after each round:", *sizes)
