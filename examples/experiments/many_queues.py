"""Throughput with 4,096 clients and 1,024 full queues, beside that with a tenth of each."""

from txtriage_control import Policy, Rule
from txtriage_experiments.bench import metered
from txtriage_experiments.demo import demo_deployment
from txtriage_experiments.progress import Progress
from txtriage_experiments.rungs import Rung
from txtriage_experiments.slices import Load
from txtriage_experiments.summary import limited_by, summarise
from txtriage_mininet.emulation import emulate
from txtriage_testbed.testbed import Options
from txtriage_workloads import resolve

PARTITIONS = 1024
ROUNDS = 15


def point(queues: int) -> tuple[Rung, Load]:
    """Four clients, and so four batches in flight, for each queue."""
    shares = [tuple(range(first, PARTITIONS, queues)) for first in range(queues)]
    rules = tuple(Rule(partition=share, queue=f"q{share[0]}") for share in shares)
    return Rung(str(queues), Policy(batching="fixed", rules=rules)), Load(4 * queues, 128 * queues)


base = demo_deployment()
deployment = base.but(switch=base.switch.but(tick="50ms"))  # Each of 1,024 queues fills slowly.
workload = resolve("ycsb", partitions=PARTITIONS)
points = {queues: point(queues) for queues in (PARTITIONS, PARTITIONS // 10)}
with Progress() as progress, metered(emulate, deployment, workload, Options(), progress) as meter:
    # The slices are long, because a request spends a tenth of a second in the queues.
    rounds = [{key: meter.measure(*points[key], 1) for key in points} for _ in range(ROUNDS)]

for queues in points:
    slices = [one[queues] for one in rounds]
    result = summarise(slices, slices, [one[PARTITIONS // 10] for one in rounds])
    print(
        f"{queues} queues: {result['txn_per_s']:,.0f} txn/s,",
        "{median:.2f}x ({low:.2f} to {high:.2f}),".format(**result["gain"]),
        f"{result['txns_per_packet']:.1f} a packet, {result['server_cpu_us_per_txn']:.2f} us of",
        f"server CPU each, limited by the {limited_by(result)}",
    )
