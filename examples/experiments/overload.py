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
SOAK_SECONDS = (1, 10, 50)

deployment, workload = demo_deployment(), resolve(sys.argv[1])
chosen = rung(sys.argv[2], deployment.policy, workload)
with Progress() as progress, metered(emulate, deployment, workload, Options(), progress) as meter:
    closed = {number: (chosen, Load(CLIENTS, number)) for number in (1024, 4096)}
    peaks = {key: throughput(one).median for key, one in meter.interleave(closed, 0.75).items()}
    best = max(peaks, key=lambda number: peaks[number])
    loads = (Load(CLIENTS, best), Load(CLIENTS, rate=3 * peaks[best]))
    rounds = [[meter.measure(chosen, load, 0.8) for load in loads] for _ in range(ROUNDS)]
    soak = []
    for seconds in SOAK_SECONDS:
        goodput = meter.measure(chosen, loads[1], seconds).txn_per_s
        mib = {name: meter.testbed.resident_bytes(name) >> 20 for name in ("server", "switch")}
        soak.append(f"After {seconds} s more of overload: {goodput:,.0f} txn/s. MiB: {mib}")

at_peak, overloaded = zip(*rounds, strict=True)
print(f"Peak: {throughput(at_peak).median:,.0f} txn/s. Overloaded: {gain(overloaded, at_peak)}")
print(*soak, sep="\n")
