// The slots of all queues (stages 3 and up of Algorithm 2), with the insertion sort of section 4.2.

// Puts an entry into the header of its size class.
#define EMIT(entry, size_class, small, medium, large) \
    if (size_class == CLASS_LARGE) {                  \
        large.setValid();                             \
        large.bytes = entry;                          \
    } else if (size_class == CLASS_MEDIUM) {          \
        medium.setValid();                            \
        medium.bytes = entry[1023:768];               \
    } else {                                          \
        small.setValid();                             \
        small.bytes = entry[1023:928];                \
    }

// Holds the entry at one position of every queue.
control Slot(inout headers_t hdr, inout metadata_t meta)(bit<8> position) {
    register<entry_t, queue_t>(MAX_QUEUES) entries;
    register<priority_t, queue_t>(MAX_QUEUES) priorities;

    apply {
        if (position < meta.pass.stored) {
            if (meta.pass.sorting) {
                priority_t held_priority;
                priorities.read(held_priority, meta.queue);
                if (meta.pass.shifting || meta.priority > held_priority) {
                    priorities.write(meta.queue, meta.priority);
                    meta.priority = held_priority;
                    meta.pass.shifting = true;
                }
            }
            if (meta.pass.shifting || meta.pass.draining) {
                entry_t held;
                if (meta.pass.shifting) {
                    held = meta.entry;
                    entries.read(meta.entry, meta.queue);
                    entries.write(meta.queue, held);
                } else {
                    entries.read(held, meta.queue);
                }
                if (meta.pass.draining) {
                    EMIT(held, meta.pass.size_class,
                         hdr.small[position], hdr.medium[position], hdr.large[position])
                }
            }
        } else if (position == meta.pass.stored && meta.pass.storing) {
            entries.write(meta.queue, meta.entry);
            priorities.write(meta.queue, meta.priority);
        }
    }
}

#define BANK_0(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define BANK_1(X) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define BANK_2(X) X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23)
#define BANK_3(X) X(24) X(25) X(26) X(27) X(28) X(29) X(30)
#define EACH_SLOT(X) BANK_0(X) BANK_1(X) BANK_2(X) BANK_3(X)

#define DECLARE_SLOT(n) Slot(n) slot##n;
#define APPLY_SLOT(n) slot##n.apply(hdr, meta);

control Slots(inout headers_t hdr, inout metadata_t meta) {
    EACH_SLOT(DECLARE_SLOT)

    apply {
        // A software target pays for each slot that it visits, and most passes need only the tail.
        bit<8> last = meta.pass.stored;
        bit<8> first = last;
        if (meta.pass.draining || meta.pass.sorting) {
            first = 0;
        }
        if (first < 8) { BANK_0(APPLY_SLOT) }
        if (first < 16 && last >= 8) { BANK_1(APPLY_SLOT) }
        if (first < 24 && last >= 16) { BANK_2(APPLY_SLOT) }
        if (last >= 24) { BANK_3(APPLY_SLOT) }
    }
}
