"""The gain of adaptive batching by record size, at two MTUs: `record_sizes.py [PLOT.pdf]`.

The mix is YCSB's workload A, with ten fields to a record. Reads return a whole record.
"""

import sys

from txtriage import lab

RECORD_BYTES = (100, 250, 500, 750, 1000)
MTUS = (9000, 1500)

rows = []
for mtu in MTUS:
    for size in RECORD_BYTES:
        _, adaptive = lab.sweep(
            "ycsb-a",
            ["udp", "adaptive"],
            options={"field_bytes": size // 10},
            deployment=lab.Deployment.of({"server": {"mtu": mtu}}),
            workers=1,
            paced=False,
            quiet=True,
        )
        rows.append({**adaptive, "MTU": mtu, "record bytes": size})
        print(
            "MTU {MTU}, {record bytes:>4} bytes: {gain:.1f}x ({gain_low:.1f} to {gain_high:.1f}), "
            "{txn_per_s:,.0f} txn/s, limited by the {limited_by}".format_map(rows[-1]),
            flush=True,
        )
if sys.argv[1:]:
    lab.plot(rows, "record bytes", "gain", sys.argv[1], by="MTU", title="Gain over udp")
