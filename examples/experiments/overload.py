"""Goodput and memory at three times the peak throughput: `overload.py WORKLOAD RUNG`."""

import sys

from txtriage import lab

CLIENTS = 1024
ROUNDS = 9
SECONDS = 4
WATCHED = ("server", "switch")  # The load generator is in the switch.

if len(sys.argv) != 3:
    sys.exit(__doc__)
workload, rung = sys.argv[1:]
peaks, shares, mebibytes = [], [], []
with lab.start(workload) as running:
    closed = running.sweep(rung, clients=CLIENTS, in_flight=[1024, 4096], seconds=0.75, paced=False)
    best = max(closed, key=lambda row: row["txn_per_s"])
    points = {
        "peak": lab.Point(rung, clients=CLIENTS, in_flight=best["in_flight"]),
        "overloaded": lab.Point(rung, clients=CLIENTS, rate=3 * best["txn_per_s"]),
    }
    for _ in range(ROUNDS):
        peak, overloaded = running.compare(points, seconds=SECONDS, rounds=1, paced=False)
        peaks.append(peak["txn_per_s"])
        shares.append(overloaded["txn_per_s"] / peak["txn_per_s"])
        mebibytes.append([running.resident_bytes(name) >> 20 for name in WATCHED])

print(f"Peak: {lab.Spread.of(peaks).median:,.0f} txn/s. Overloaded: {lab.Spread.of(shares)}")
for name, sizes in zip(WATCHED, zip(*mebibytes, strict=True), strict=True):
    print(f"MiB of the {name} after each round:", *sizes)
