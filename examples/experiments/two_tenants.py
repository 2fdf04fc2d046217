"""One tenant's latency beside another's bulk load, by policy: `two_tenants.py [PLOT.pdf]`.

`gold` sends a few reads, with a high priority. `bulk` sends the workload's own mix, at several
rates. In a shared queue the priority only orders a batch. With a rule for its address, `gold`
does not wait for the batch to fill.
"""

import sys

from txtriage import lab

GOLD_IP = "10.0.0.100"
BULK_RATES = (10_000, 30_000, 100_000, 300_000)

gold = lab.ClientClass.of(
    {"name": "gold", "ip": GOLD_IP, "rate": 2000, "priority": 7, "mix": {"read": 1}}
)
bulk = lab.ClientClass(name="bulk", clients=64)
own_queue = {"network": f"{GOLD_IP}/32", "queue": "gold", "batch_size": 1}
policies = {
    "shared queue": lab.Policy.of({"batching": "fixed", "sort": True}),
    "own queues": lab.Policy.of({"batching": "fixed", "rules": [own_queue]}),
}

rows = []
with lab.start("ycsb", classes=[gold, bulk]) as running:
    for rate in BULK_RATES:
        classes = [gold, bulk.but(rate=rate)]
        points = {name: lab.Point(policy, classes=classes) for name, policy in policies.items()}
        rows += [{**row, "rate": rate} for row in running.compare(points, seconds=1).by_class]

for row in rows:
    print(
        "bulk offers {rate:>7,}/s, {rung}: {client_class} ran {txn_per_s:,.0f} txn/s, "
        "p50 {p50_us:,.0f} us, p99 {p99_us:,.0f} us".format_map(row)
    )
if sys.argv[1:]:
    lab.plot(rows, "rate", "p50_us", sys.argv[1], title="Latency against bulk's load")
