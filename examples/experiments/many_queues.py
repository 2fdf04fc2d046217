"""What many queues on one worker cost: `many_queues.py [adaptive | scale]`, by default both.

adaptive  With 256 full queues, adaptive batching over fixed, and the latency at light load.
scale     Throughput with 4,096 clients and 1,024 full queues, over that with a tenth of each.
"""

import sys

from txtriage import lab

LIGHT_RATE = 1000
# Each queue fills slowly, so a shorter tick would drain it first.
DEPLOYMENT = lab.Deployment.of({"switch": {"tick": "50ms"}})


def policy(batching: str, queues: int, partitions: int) -> lab.Policy:
    shares = [range(first, partitions, queues) for first in range(queues)]
    rules = [{"partition": share, "queue": f"q{share[0]}"} for share in shares]
    return lab.Policy.of({"batching": batching, "rules": rules})


def full(batching: str, queues: int, partitions: int) -> lab.Point:
    """Four clients, and so 128 requests in flight, for each queue."""
    return lab.Point(
        policy(batching, queues, partitions), clients=4 * queues, in_flight=128 * queues
    )


def show(rows: lab.Rows) -> None:
    for row in rows:
        print(
            "{rung}: {txn_per_s:,.0f} txn/s, {gain:.2f}x ({gain_low:.2f} to {gain_high:.2f}), "
            "{txns_per_packet:.1f} a packet, {server_cpu_us_per_txn:.2f} us of server CPU each, "
            "limited by the {limited_by}".format_map(row)
        )


def adaptive(queues: int = 256) -> None:
    points = {f"{how}, {queues} queues": full(how, queues, queues) for how in ("fixed", "adaptive")}
    light: dict[str, str | lab.Policy] = {
        "udp": "udp",
        "adaptive, 1 queue": policy("adaptive", 1, queues),
        f"adaptive, {queues} queues": policy("adaptive", queues, queues),
    }
    options = {"partitions": queues}
    with lab.start("ycsb", options=options, deployment=DEPLOYMENT, workers=1) as running:
        show(running.compare(points, seconds=12.5, rounds=25, paced=False))
        for row in running.sweep(light, rate=LIGHT_RATE, seconds=2.5, rounds=5):
            print("{rung} at {rate}/s: p50 {p50_us:,.0f} us, p99 {p99_us:,.0f} us".format_map(row))


def scale(most: int = 1024) -> None:
    points = {f"{queues} queues": full("fixed", queues, most) for queues in (most // 10, most)}
    options = {"partitions": most}
    with lab.start("ycsb", options=options, deployment=DEPLOYMENT, workers=1) as running:
        # The slices are long, because a request spends a tenth of a second in the queues.
        show(running.compare(points, seconds=15, rounds=15, paced=False))


PARTS = {"adaptive": adaptive, "scale": scale}
if not set(sys.argv[1:]) <= set(PARTS):
    sys.exit(__doc__)
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
