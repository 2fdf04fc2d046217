// The counters, and the one way to drop a packet.

@labels(WAY_LABELS) counter<bit<8>>(4, CounterType.packets) ways;
@labels(DRAIN_LABELS) counter<bit<8>>(5, CounterType.packets) drains;
@labels(DROP_LABELS) counter<bit<8>>(5, CounterType.packets) drops;

// Bundles take two of the ways that requests do.
enum bit<8> bundle_way_t { DIRECT = 0, UNTOUCHED = 1 }
@labels(direct, untouched) counter<bit<8>>(2, CounterType.packets) bundles;

// Indexed by the entries in a batch.
counter<bit<8>>(MAX_BATCH + 1, CounterType.packets) batchFill;

action count_way(way_t way) {
    ways.count((bit<8>)way);
}

action count_bundle(bundle_way_t way) {
    bundles.count((bit<8>)way);
}

// A packet goes nowhere unless a control gives it a port, so this need only end its job.
action drop(out job_t job, drop_t reason) {
    drops.count((bit<8>)reason);
    job = job_t.NONE;
}
