// Decides when a queue drains (Algorithm 2 and the adaptive rule), and builds the batch.
//
// Under the adaptive rule a queue is ready while fewer of its batches are out than the allowance.
// The worker has that allowance too, for all of its queues together. While it is used up, ready
// queues wait in line, and each release lets the first of them go if there is room again, or if a
// full batch has overtaken the line.

// With a few clients, an allowance of one batch idles the server. With many, a larger one only
// scatters their requests. So the allowance of a queue whose batches hold more than this is one.
const bit<8> FEW_REQUESTS = 4;

control Batching(inout headers_t hdr, inout metadata_t meta) {
    // For each worker: the serials of the newest batch that was sent and of the newest that it has
    // run, a count of its releases, and whether a full batch has overtaken its line.
    register<bit<32>, worker_t>(MAX_WORKERS) sentSerials;
    register<bit<32>, worker_t>(MAX_WORKERS) releasedSerials;
    register<bit<32>, worker_t>(MAX_WORKERS) releaseCounts;
    register<bit<1>, worker_t>(MAX_WORKERS) linesOvertaken;

    register<bit<8>, queue_t>(MAX_QUEUES) queueSizes;

    // The size class of the entries held. A new policy waits until they are gone.
    register<bit<8>, queue_t>(MAX_QUEUES) queueClasses;

    // The serial of the queue's newest batch, and how many of its batches are out.
    register<bit<32>, queue_t>(MAX_QUEUES) queueSerials;
    register<bit<8>, queue_t>(MAX_QUEUES) queueBatchesOut;

    // The size of a recent large batch, less one for each batch since.
    register<bit<8>, queue_t>(MAX_QUEUES) queueCrowds;

    // Since the last tick, a fixed queue has grown, or an adaptive one has sent a batch.
    register<bit<1>, queue_t>(MAX_QUEUES) queueActivity;

    // The worker's count of releases at the queue's last tick.
    register<bit<32>, queue_t>(MAX_QUEUES) tickedCounts;

    bit<8> allowance = meta.policy.window;
    bool adaptive = allowance != 0;
    bit<8> cause = CAUSE_NONE;

    bit<32> sent;
    bit<32> released;
    bit<8> size;
    bit<8> size_class;
    bit<32> newest;
    bit<8> batches_out;
    bit<8> crowd;

#define IS_OUT(serial) (sent - serial < sent - released)
#define HAS_ROOM (sent - released < (bit<32>)allowance)

    action load_queue() {
        queueSizes.read(size, meta.queue);
        queueClasses.read(size_class, meta.queue);
        queueSerials.read(newest, meta.queue);
        queueBatchesOut.read(batches_out, meta.queue);
        queueCrowds.read(crowd, meta.queue);
    }

    action become_batch() {
        hdr.envelope.setInvalid();
        hdr.descriptor.setInvalid();
        REMOVE_ARGUMENTS(hdr);
        hdr.trailer.setInvalid();
        hdr.preamble = {VERSION, KIND_BATCH, 0, 0, 0, size_class};
        hdr.batch = {meta.queue, size, cause, sent};
        hdr.udp.length = BATCH_OVERHEAD_BYTES + (bit<16>)size * stride_of(size_class);
        drains.count(cause);
        batchFill.count(size);
        meta.job = job_t.BATCH;
    }

    action note_batch() {
        sent = sent + 1;
        sentSerials.write(meta.worker, sent);
        queueSizes.write(meta.queue, 0);
        queueSerials.write(meta.queue, sent);
        queueCrowds.write(meta.queue, size >= crowd ? size : crowd - 1);
        queueActivity.write(meta.queue, (bit<1>)adaptive);
        leave_line(meta.queue);
    }

    apply {
        bool releasing = meta.job == job_t.PROMPT && hdr.preamble.kind == KIND_RELEASE;
        bit<1> overtaken = 0;
        bit<32> releases;
        sentSerials.read(sent, meta.worker);
        releasedSerials.read(released, meta.worker);
        load_queue();

        if (meta.job == job_t.ENQUEUE) {
            if (size == 0) {
                size_class = meta.policy.size_class;
                queueClasses.write(meta.queue, size_class);
            }
            if (meta.size_class > size_class) {
                meta.job = job_t.DIRECT;
                return;
            }
            if (hdr.descriptor.length != LENGTH_STAGED) {
                count_way(way_t.INLINE);
            }
            Store.apply(hdr, meta, size, size_class);
            size = size + 1;
            queueSizes.write(meta.queue, size);
            if (size >= meta.policy.batch_size || size_class != meta.policy.size_class ||
                (size + 1) * width_of(size_class) > MAX_BATCH) {
                cause = CAUSE_FULL;
            } else if (!adaptive) {
                queueActivity.write(meta.queue, 1);
            }
        } else if (releasing) {
            // Only a batch that is still out can be released, or copies would fragment the queues.
            // A worker runs its batches in order, so this releases the earlier ones too.
            if (IS_OUT(hdr.batch.token)) {
                released = hdr.batch.token;
                releasedSerials.write(meta.worker, released);
                batches_out = batches_out |-| 1;
                queueBatchesOut.write(meta.queue, batches_out);
            }
            releaseCounts.read(releases, meta.worker);
            releaseCounts.write(meta.worker, releases + 1);
            linesOvertaken.read(overtaken, meta.worker);
            linesOvertaken.write(meta.worker, 0);
        } else {
            bit<1> active;
            bit<32> ticked_releases;
            queueActivity.read(active, meta.queue);
            queueActivity.write(meta.queue, 0);
            releaseCounts.read(releases, meta.worker);
            tickedCounts.read(ticked_releases, meta.queue);
            if (active == 0 && (!adaptive || releases == ticked_releases)) {
                if (size > 0) {
                    cause = CAUSE_TICKED;
                }
                if (adaptive && released != sent) {
                    // Nothing has happened for a whole tick, so this stands in for a release that
                    // was lost. It counts as one, or a slow worker would have all queues drained.
                    released = sent;
                    releasedSerials.write(meta.worker, released);
                    releases = releases + 1;
                    releaseCounts.write(meta.worker, releases);
                }
                crowd = 0;
                queueCrowds.write(meta.queue, crowd);
            }
            tickedCounts.write(meta.queue, releases);
        }

        if (adaptive && cause == CAUSE_NONE && size > 0 &&
            (!IS_OUT(newest) || batches_out < (crowd > FEW_REQUESTS ? 1 : allowance))) {
            if (releasing || !HAS_ROOM) {
                JoinLine.apply(meta.queue, meta.worker);
            } else {
                cause = meta.job == job_t.ENQUEUE ? CAUSE_IDLE : CAUSE_TICKED;
            }
        }

        bool waiting;
        queue_t first;
        if (releasing && (HAS_ROOM || overtaken == 1)) {
            look_at_line(meta.worker, waiting, first);
            if (waiting) {
                meta.queue = first;
                load_queue();
                cause = CAUSE_RELEASED;
            }
        }

        meta.job = job_t.NONE;
        if (cause != CAUSE_NONE) {
            queueBatchesOut.write(meta.queue, IS_OUT(newest) ? batches_out |+| 1 : 1);
            note_batch();
            look_at_line(meta.worker, waiting, first);
            if (waiting && cause == CAUSE_FULL) {
                linesOvertaken.write(meta.worker, 1);
            }
            become_batch();
            Drain.apply(hdr, meta.queue, size, size_class);
        }
    }
}
