// Decides when a queue drains (Algorithm 2 and the adaptive rule), and builds the batch.

// With a few clients, a window of one batch idles the server. With many, a wider one only scatters
// their requests over more batches. So a queue whose batches hold more than this narrows to one.
const bit<8> FEW_REQUESTS = 4;

control Batching(inout headers_t hdr, inout metadata_t meta) {
    register<bit<8>, queue_t>(MAX_QUEUES) queueSizes;

    // The size class and sortedness of the entries held. A new policy waits until they are gone.
    register<bit<16>, queue_t>(MAX_QUEUES) queueShapes;

    // The tokens of the newest batch that was sent, and of the newest that the server has run.
    register<bit<32>, queue_t>(MAX_QUEUES) sentTokens;
    register<bit<32>, queue_t>(MAX_QUEUES) releasedTokens;

    // Since the last tick, a fixed queue has grown, or an adaptive one has sent a batch.
    register<bit<1>, queue_t>(MAX_QUEUES) queueActivity;

    // The size of a recent large batch, less one for each batch since.
    register<bit<8>, queue_t>(MAX_QUEUES) queueCrowds;

    Slots() slots;

    bit<8> cause = CAUSE_NONE;
    bit<8> size;
    bit<16> shape;
    bit<32> sent;
    bit<32> released;
    bit<1> active;
    bit<8> crowd;

    action load_queue() {
        queueSizes.read(size, meta.queue);
        queueShapes.read(shape, meta.queue);
        sentTokens.read(sent, meta.queue);
        releasedTokens.read(released, meta.queue);
        queueActivity.read(active, meta.queue);
        queueCrowds.read(crowd, meta.queue);
    }

    action save_queue() {
        queueSizes.write(meta.queue, size);
        queueShapes.write(meta.queue, shape);
        sentTokens.write(meta.queue, sent);
        releasedTokens.write(meta.queue, released);
        queueActivity.write(meta.queue, active);
        queueCrowds.write(meta.queue, crowd);
    }

    action become_batch() {
        hdr.envelope.setInvalid();
        hdr.descriptor.setInvalid();
        hdr.arguments.setInvalid();
        hdr.trailer.setInvalid();
        hdr.preamble = {VERSION, KIND_BATCH, 0, 0, 0, meta.pass.size_class};
        hdr.batch = {meta.queue, size, cause, sent};
        drains.count(cause);
        batchFill.count(size);
        meta.job = job_t.BATCH;
    }

    apply {
        bool carrying = meta.job == job_t.ENQUEUE;
        bit<32> window = (bit<32>)meta.policy.window;
        bit<16> wanted_shape = meta.policy.sorted ++ meta.policy.size_class;

        load_queue();
        if (crowd > FEW_REQUESTS && window > 1) {
            window = 1;
        }
        if (size == 0) {
            shape = wanted_shape;
        }
        meta.pass.stored = size;
        meta.pass.size_class = shape[7:0];

        if (carrying) {
            if (hdr.preamble.size_class > meta.pass.size_class) {
                meta.job = job_t.DIRECT;
                return;
            }
            if (hdr.descriptor.length != LENGTH_STAGED) {
                count_way(way_t.INLINE);
            }
            size = size + 1;
            if (size >= meta.policy.batch_size || size == MAX_BATCH || shape != wanted_shape) {
                cause = CAUSE_FULL;
            } else if (sent - released < window) {
                cause = CAUSE_IDLE;
            } else if (window == 0) {
                active = 1;
            }
        } else if (hdr.preamble.kind == KIND_RELEASE) {
            // Only a batch that is still out can be released, or copies would fragment the queue.
            if (sent - hdr.batch.token < sent - released) {
                released = hdr.batch.token;
                if (size > 0 && sent - released < window) {
                    cause = CAUSE_RELEASED;
                }
            }
        } else if (active == 1) {
            active = 0;
        } else {
            // Nothing has happened for a whole tick, so any release that is missing was lost.
            released = sent;
            crowd = 0;
            if (size > 0) {
                cause = CAUSE_TICKED;
            }
        }

        meta.pass.draining = cause != CAUSE_NONE;
        meta.pass.storing = carrying && !meta.pass.draining;
        meta.pass.sorting = carrying && shape[15:8] != 0;
        meta.job = job_t.NONE;
        if (carrying || meta.pass.draining) {
            slots.apply(hdr, meta);
        }

        if (meta.pass.draining) {
            if (carrying) {
                EMIT(meta.entry, meta.pass.size_class, hdr.one_small, hdr.one_medium, hdr.one_large)
            }
            sent = sent + 1;
            crowd = size >= crowd ? size : crowd - 1;
            become_batch();
            hdr.udp.length =
                BATCH_OVERHEAD_BYTES + (bit<16>)size * stride_of(meta.pass.size_class);
            size = 0;
            active = window == 0 ? 1w0 : 1w1;
        }
        save_queue();
    }
}
