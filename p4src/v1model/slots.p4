// The slots of all queues (stages 3 and up of Algorithm 2), with the insertion sort of section 4.2.
//
// An entry stays in the slot that it arrived in, or in several if it is wide. Only the order in
// which the slots will leave is sorted.

// A spare slot after each queue spreads the queues' first slots over a cache's sets.
const bit<32> ROW_SLOTS = MAX_BATCH + 1;

register<entry_t, bit<32>>(MAX_QUEUES * ROW_SLOTS) slots;

// For each position in a batch, a priority and the number of the slot that has it.
register<bit<16>, bit<32>>(MAX_QUEUES * ROW_SLOTS) order;

// P4 has no loops. A software target pays for each step that it visits, so they come in banks.
#define EACH_BANK(X, a) X(0, a) X(8, a) X(16, a) X(24, a) X(32, a) X(40, a) X(48, a) X(56, a)
#define BANK(X, n, a) \
    X(n, a) X(n + 1, a) X(n + 2, a) X(n + 3, a) X(n + 4, a) X(n + 5, a) X(n + 6, a) X(n + 7, a)

// Moves the positions that have a lower priority `width` back, and `position` forward past them.
control Sort(in bit<32> row, in bit<32> width, in priority_t priority, inout bit<32> position) {
    bool rising = position > row;
    bit<16> ahead;

#define PASS_ONE(n, _)                              \
    if (rising) {                                   \
        order.read(ahead, position - 1);            \
        rising = ahead[15:8] < priority;            \
        if (rising) {                               \
            position = position - 1;                \
            order.write(position + width, ahead);   \
            rising = position > row;                \
        }                                           \
    }
#define PASS_BANK(n, _) if (rising) { BANK(PASS_ONE, n, _) }

    apply {
        EACH_BANK(PASS_BANK, _)
    }
}

// Adds the request to a queue that holds `size` entries of this class.
control Store(inout headers_t hdr, in metadata_t meta, in bit<8> size, in bit<8> size_class) {
    bit<32> row = (bit<32>)meta.queue * ROW_SLOTS;
    bit<8> width = width_of(size_class);
    bit<8> slot = size * width;
    bit<32> position = row + (bit<32>)slot;

    action put(in entry_t bytes) {
        slots.write(row + (bit<32>)slot, bytes);
        order.write(position, meta.priority ++ slot);
        slot = slot + 1;
        position = position + 1;
    }

#define PREPEND(piece, bits) if (piece.isValid()) { rest = piece.bytes ++ rest[1023:bits]; }
#define PUT_PART(n)                       \
    if (n + 1 < width) {                  \
        if (hdr.large[n].isValid()) {     \
            put(hdr.large[n].bytes);      \
        } else {                          \
            put(rest);                    \
            rest = 0;                     \
        }                                 \
    }

    apply {
        if (meta.policy.sorted != 0) {
            Sort.apply(row, (bit<32>)width, meta.priority, position);
        }
        if (size_class < FIRST_WIDE_CLASS) {
            put(meta.entry);
        } else {
            // What is left after the last whole part, padded with zeros.
            entry_t rest = 0;
            if (hdr.preamble.size_class != CLASS_OVERSIZE) {
                rest = meta.entry[31:0] ++ 992w0;
            }
            PREPEND(hdr.last4, 32)
            PREPEND(hdr.last8, 64)
            PREPEND(hdr.last16, 128)
            PREPEND(hdr.last32, 256)
            PREPEND(hdr.last64, 512)

            put(hdr.envelope.argument_bytes ++ hdr.envelope.reserved ++ meta.entry[1023:32]);
            PUT_PART(0) PUT_PART(1) PUT_PART(2) PUT_PART(3) PUT_PART(4) PUT_PART(5)
            PUT_PART(6) PUT_PART(7) PUT_PART(8) PUT_PART(9) PUT_PART(10)
        }
    }
}

// Puts a queue's `size` entries into the packet.
control Drain(inout headers_t hdr, in queue_t queue, in bit<8> size, in bit<8> size_class) {
    bit<32> row = (bit<32>)queue * ROW_SLOTS;
    bit<8> used = size * width_of(size_class);
    bit<16> next;
    entry_t held;

#define AS_small(entry) entry[1023:928]
#define AS_medium(entry) entry[1023:768]
#define AS_large(entry) entry
#define EMIT(n, stack)                                 \
    if (n < used) {                                    \
        order.read(next, row + n);                     \
        slots.read(held, row + (bit<32>)next[7:0]);    \
        hdr.stack[n] = {AS_##stack(held)};             \
    }
#define EMIT_BANK(n, stack) if (n < used) { BANK(EMIT, n, stack) }

    apply {
        if (size_class >= CLASS_LARGE) {
            EACH_BANK(EMIT_BANK, large)
        } else if (size_class == CLASS_MEDIUM) {
            EACH_BANK(EMIT_BANK, medium)
        } else {
            EACH_BANK(EMIT_BANK, small)
        }
    }
}
