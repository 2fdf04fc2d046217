// Sends a tick or a release to its queue.
//
// A short mirrored copy goes there. That leaves the packet itself free: a tick goes round again for
// the next queue, so the packet generator need send only one, and responses go to be split.

control Prompting(inout headers_t hdr, inout metadata_t meta,
                  inout ingress_intrinsic_metadata_for_tm_t tm, inout MirrorType_t mirror_type) {
    action sweep_on() {
        hdr.batch.queue = hdr.batch.queue + 1;
        hdr.errand.job = job_t.SWEEP;
        tm.ucast_egress_port = QUEUE_PORT;
    }

    action go_to_split() {
        hdr.errand.job = job_t.SPLIT;
        tm.ucast_egress_port = SPLIT_PORT;
    }

    apply {
        if (hdr.preamble.kind == KIND_TICK) {
            mirror(mirror_type, meta.copy, PROMPT_SESSION, job_t.CHECK_TICK);
            queue_t queues_left = meta.addresses.last_queue |-| hdr.batch.queue;
            if (queues_left != 0) {
                sweep_on();
            }
        } else {
            if (hdr.preamble.kind == KIND_RELEASE || hdr.preamble.releases == 1) {
                mirror(mirror_type, meta.copy, PROMPT_SESSION, job_t.CHECK_RELEASE);
            }
            if (hdr.preamble.kind == KIND_RESPONSES) {
                go_to_split();
            }
        }
    }
}
