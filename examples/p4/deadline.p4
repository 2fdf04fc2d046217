// A batch leaves when it is full, or when its oldest request has waited for DEADLINE_US. This takes
// the place of the fixed rule's "nothing has come for a whole tick". deadline.patch calls it.

const bit<48> DEADLINE_US = 500;

// A packet that has gone round has no timestamp, and a tick goes round once for each queue.
register<bit<48>, bit<1>>(1) latestTime;

control KeepTime(in standard_metadata_t standard) {
    apply {
        if (standard.ingress_global_timestamp != 0) {
            latestTime.write(0, standard.ingress_global_timestamp);
        }
    }
}

// A switch acts only on packets, so the batch leaves with the first request or tick that is late
// enough. `size` includes the request at hand.
control Deadline(in metadata_t meta, in bit<8> size, out bit<8> cause) {
    register<bit<48>, queue_t>(MAX_QUEUES) oldestTimes;

    apply {
        bit<48> now;
        bit<48> oldest;
        latestTime.read(now, 0);
        if (meta.job == job_t.ENQUEUE && size == 1) {
            oldestTimes.write(meta.queue, now);
        }
        oldestTimes.read(oldest, meta.queue);
        cause = size > 0 && now - oldest >= DEADLINE_US ? CAUSE_TICKED : CAUSE_NONE;
    }
}
