// Decides when a queue drains (Algorithm 2 and the adaptive rule), and builds the batch.
//
// A pass visits each register once, in a fixed order: shape, pace, then size and token, then slots.
// What a release or a tick must know from the later registers, it fetches in a pass before.

// Keeps the size class of the entries held.
control Shape(inout headers_t hdr, inout pass_t pass) {
    Register<bit<8>, queue_t>(MAX_QUEUES) queueShapes;

    RegisterAction<bit<8>, queue_t, bit<8>>(queueShapes) exchange = {
        void apply(inout bit<8> size_class, out bit<8> held) {
            held = size_class;
            size_class = hdr.errand.size_class;
        }
    };

    RegisterAction<bit<8>, queue_t, bit<8>>(queueShapes) read = {
        void apply(inout bit<8> size_class, out bit<8> held) {
            held = size_class;
        }
    };

    action adopt() {
        pass.size_class = exchange.execute(hdr.errand.queue);
    }

    action recall() {
        pass.size_class = read.execute(hdr.errand.queue);
    }

    table shape {
        key = { pass.carrying: exact; }
        actions = { adopt; recall; }
        const entries = { 0: recall(); 1: adopt(); }
    }

    apply {
        shape.apply();
    }
}

struct pace_t {
    bit<8> size;
    bit<8> outstanding;  // Batches that were sent and not released.
}

// Decides whether the queue drains. The decision is all that its register can return.
control Pace(inout headers_t hdr, inout metadata_t meta, inout MirrorType_t mirror_type) {
    Register<pace_t, queue_t>(MAX_QUEUES) queuePaces;

    RegisterAction<pace_t, queue_t, bit<1>>(queuePaces) on_request = {
        void apply(inout pace_t queue, out bit<1> draining) {
            draining = 0;
            if (queue.size + 1 >= meta.pass.bound || queue.outstanding < hdr.errand.window) {
                draining = 1;
                queue.size = 0;
                queue.outstanding = queue.outstanding |+| 1;
            } else {
                queue.size = queue.size + 1;
            }
        }
    };

    // Only a batch that is still out can be released, or copies would fragment the queue.
    RegisterAction<pace_t, queue_t, bit<1>>(queuePaces) on_release = {
        void apply(inout pace_t queue, out bit<1> draining) {
            draining = 0;
            if (queue.outstanding > meta.pass.bound) {
                if (queue.size != 0) {
                    draining = 1;
                    queue.size = 0;
                    queue.outstanding = meta.pass.bound + 1;
                } else {
                    queue.outstanding = meta.pass.bound;
                }
            }
        }
    };

    // Nothing has happened for a whole tick, so any release that is missing was lost.
    RegisterAction<pace_t, queue_t, bit<1>>(queuePaces) on_tick = {
        void apply(inout pace_t queue, out bit<1> draining) {
            draining = 0;
            if (queue.size != 0) {
                draining = 1;
                queue.size = 0;
                queue.outstanding = 1;
            } else {
                queue.outstanding = 0;
            }
        }
    };

    action request() {
        meta.pass.draining = on_request.execute(hdr.errand.queue);
    }

    action release() {
        meta.pass.draining = on_release.execute(hdr.errand.queue);
    }

    action tick() {
        meta.pass.draining = on_tick.execute(hdr.errand.queue);
    }

    // The policy has a new size class. The old entries leave, and the request comes round again.
    action flush() {
        meta.pass.draining = on_tick.execute(hdr.errand.queue);
        meta.pass.carrying = 0;
        hdr.head.setInvalid();
        hdr.tail.setInvalid();
        mirror(mirror_type, meta.copy, AGAIN_SESSION, job_t.AGAIN);
    }

    // How far a release opens the window. One that leaves it shut changes nothing that matters.
    bit<8> opening = hdr.errand.window |-| meta.pass.bound;

    table pace {
        key = {
            hdr.errand.job: ternary;
            meta.pass.carrying: ternary;
            meta.pass.size_class: ternary;
            hdr.errand.size_class: ternary;
            opening: ternary;
            hdr.errand.token: ternary;
        }
        actions = { request; release; tick; flush; NoAction; }
        const entries = {
            (_, 1, CLASS_SMALL, CLASS_SMALL, _, _): request();
            (_, 1, CLASS_MEDIUM, CLASS_MEDIUM, _, _): request();
            (_, 1, _, _, _, _): flush();
            (job_t.RELEASE, _, _, _, 0, _): NoAction();
            (job_t.RELEASE, _, _, _, _, 0 &&& 0xffffff00): release();
            (job_t.TICK, _, _, _, _, _): tick();
        }
        const default_action = NoAction();
    }

    apply {
        pace.apply();
    }
}

struct fill_t {
    bit<8> size;    // Always the same as in pace_t.
    bit<8> active;  // Since the last tick, a fixed queue has grown, or an adaptive one has drained.
}

// Finds how many entries the queue held, or for a tick, whether it was active.
control Size(in errand_h errand, inout pass_t pass, inout bit<8> was_active) {
    Register<fill_t, queue_t>(MAX_QUEUES) queueSizes;

    RegisterAction<fill_t, queue_t, bit<8>>(queueSizes) on_store = {
        void apply(inout fill_t queue, out bit<8> stored) {
            stored = queue.size;
            queue.size = queue.size + 1;
            if (errand.window == 0) {
                queue.active = 1;
            }
        }
    };

    RegisterAction<fill_t, queue_t, bit<8>>(queueSizes) on_drain = {
        void apply(inout fill_t queue, out bit<8> stored) {
            stored = queue.size;
            queue.size = 0;
            queue.active = errand.window;
        }
    };

    RegisterAction<fill_t, queue_t, bit<8>>(queueSizes) on_tick = {
        void apply(inout fill_t queue, out bit<8> active) {
            active = queue.active;
            queue.active = 0;
        }
    };

    action grow() {
        pass.stored = on_store.execute(errand.queue);
    }

    action empty() {
        pass.stored = on_drain.execute(errand.queue);
    }

    action check_activity() {
        was_active = on_tick.execute(errand.queue);
    }

    table fill {
        key = {
            pass.draining: ternary;
            pass.carrying: ternary;
            errand.job: ternary;
        }
        actions = { grow; empty; check_activity; @defaultonly NoAction; }
        const entries = {
            (1, _, _): empty();
            (_, 1, _): grow();
            (_, _, job_t.CHECK_TICK): check_activity();
        }
        const default_action = NoAction();
    }

    apply {
        fill.apply();
    }
}

// Numbers a batch, or for a release, counts the batches that left after the one that it names.
control Token(inout errand_h errand, in pass_t pass) {
    Register<bit<32>, queue_t>(MAX_QUEUES) sentTokens;

    RegisterAction<bit<32>, queue_t, bit<32>>(sentTokens) advance = {
        void apply(inout bit<32> sent, out bit<32> token) {
            sent = sent + 1;
            token = sent;
        }
    };

    RegisterAction<bit<32>, queue_t, bit<32>>(sentTokens) read = {
        void apply(inout bit<32> sent, out bit<32> token) {
            token = sent;
        }
    };

    action number_batch() {
        errand.token = advance.execute(errand.queue);
    }

    action count_later_batches() {
        errand.token = read.execute(errand.queue) - errand.token;
    }

    table tokens {
        key = {
            pass.draining: ternary;
            errand.job: ternary;
        }
        actions = { number_batch; count_later_batches; @defaultonly NoAction; }
        const entries = {
            (1, _): number_batch();
            (_, job_t.CHECK_RELEASE): count_later_batches();
        }
        const default_action = NoAction();
    }

    apply {
        tokens.apply();
    }
}

// These are tables and not nested conditions, because a Tofino 1 can run nothing beside a branch
// that spans stages, and the slots need every stage that is left.
control Departure(inout headers_t hdr, in metadata_t meta, in bit<8> was_active,
                  inout ingress_intrinsic_metadata_for_tm_t tm) {
    action send_batch(bit<8> cause) {
        tm.ucast_egress_port = meta.addresses.server_port;
        hdr.errand.job = job_t.BATCH;
        hdr.errand.size_class = meta.pass.size_class;
        hdr.errand.count = meta.pass.stored;
        hdr.errand.cause = cause;
        hdr.runway = {0};
    }

    action come_back(job_t job) {
        tm.ucast_egress_port = QUEUE_PORT;
        hdr.errand.job = job;
    }

    table departures {
        key = {
            meta.pass.draining: ternary;
            hdr.errand.job: ternary;
            was_active: ternary;
        }
        actions = { send_batch; come_back; @defaultonly NoAction; }
        const entries = {
            (1, job_t.RELEASE, _): send_batch(CAUSE_RELEASED);
            (1, job_t.TICK, _): send_batch(CAUSE_TICKED);
            (1, _, _): send_batch(CAUSE_FULL);
            (_, job_t.CHECK_RELEASE, _): come_back(job_t.RELEASE);
            (_, job_t.CHECK_TICK, 0): come_back(job_t.TICK);
        }
        const default_action = NoAction();
    }

    action append(bit<16> stride) {
        hdr.errand.count = hdr.errand.count + 1;
        hdr.errand.payload_bytes = hdr.errand.payload_bytes + stride;
    }

    action append_small() {
        append(SMALL_BYTES);
        hdr.tail.setInvalid();
    }

    action append_medium() {
        append(MEDIUM_BYTES);
    }

    table lastEntry {
        key = {
            meta.pass.carrying: exact;
            meta.pass.size_class: exact;
        }
        actions = { append_small; append_medium; @defaultonly NoAction; }
        const entries = {
            (1, CLASS_SMALL): append_small();
            (1, CLASS_MEDIUM): append_medium();
        }
        const default_action = NoAction();
    }

    // A condition cannot subtract. Only an action keeps the compiler from moving this into one.
    bit<8> missing;
    action count_missing() {
        missing = hdr.errand.batch_size |-| hdr.errand.count;
    }

    apply {
        departures.apply();
        lastEntry.apply();
        count_missing();
        if (meta.pass.carrying == 1 && missing != 0) {
            hdr.errand.cause = CAUSE_IDLE;
        }
    }
}

control Batching(inout headers_t hdr, inout metadata_t meta,
                 inout ingress_intrinsic_metadata_for_tm_t tm, inout MirrorType_t mirror_type) {
    bit<8> was_active = 0;

    apply {
        if (hdr.errand.job == job_t.ENQUEUE_STAGED) {
            hdr.head.word0 = hdr.head.word0 | (bit<32>)LENGTH_STAGED;
            hdr.head.word2 = hdr.errand.token;
        }
        Shape.apply(hdr, meta.pass);
        Pace.apply(hdr, meta, mirror_type);
        Size.apply(hdr.errand, meta.pass, was_active);
        Token.apply(hdr.errand, meta.pass);
        Slots.apply(hdr, meta);
        Departure.apply(hdr, meta, was_active, tm);
    }
}

// In egress: puts headers in front of the entries. Steering fills in the addresses.
control BatchHeaders(inout egress_headers_t hdr) {
    apply {
        hdr.ethernet.setValid();
        hdr.ipv4.setValid();
        hdr.udp.setValid();
        hdr.udp.length = hdr.errand.payload_bytes + UDP_BYTES;
        hdr.preamble = {VERSION, KIND_BATCH, 0, 0, 0, hdr.errand.size_class};
        hdr.batch = {hdr.errand.queue, hdr.errand.count, hdr.errand.cause, hdr.errand.token};
    }
}
