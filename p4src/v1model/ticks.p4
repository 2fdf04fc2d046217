// Passes one tick through all queues, so that the ticker's work does not grow with their number.

control TickSweep(in headers_t hdr, in metadata_t meta) {
    apply {
        if (hdr.preamble.kind == KIND_TICK && hdr.batch.queue < meta.addresses.last_queue) {
            clone_preserving_field_list(CloneType.I2E, LOOP_SESSION, KEPT_BY_CLONE);
        }
    }
}

// In egress, on the clone.
control NextTick(inout headers_t hdr) {
    apply {
        hdr.batch.queue = hdr.batch.queue + 1;
    }
}
