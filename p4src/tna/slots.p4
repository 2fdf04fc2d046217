// The slots of all queues (stages 3 and up of Algorithm 2).
//
// A register gives a packet one 32-bit word, so a queue is a row of words, one to a register.
// Entries lie in the row as they will in the batch. The same words serve both size classes.

// Holds the word at one position of every queue.
control Word(in queue_t queue, in pass_t pass, in bit<32> of_small_entry,
             in bit<32> of_medium_entry, inout bit<32> drained)(bit<8> position) {
    Register<bit<32>, queue_t>(MAX_QUEUES) words;

    RegisterAction<bit<32>, queue_t, void>(words) write_small = {
        void apply(inout bit<32> word) {
            word = of_small_entry;
        }
    };

    RegisterAction<bit<32>, queue_t, void>(words) write_medium = {
        void apply(inout bit<32> word) {
            word = of_medium_entry;
        }
    };

    RegisterAction<bit<32>, queue_t, bit<32>>(words) read = {
        void apply(inout bit<32> word, out bit<32> result) {
            result = word;
        }
    };

    action store_small() {
        write_small.execute(queue);
    }

    action store_medium() {
        write_medium.execute(queue);
    }

    action load() {
        drained = read.execute(queue);
    }

    table access {
        key = {
            pass.draining: ternary;
            pass.carrying: ternary;
            pass.size_class: ternary;
            pass.stored: ternary;
        }
        actions = { store_small; store_medium; load; @defaultonly NoAction; }
        const entries = {
            (1, _, _, _): load();
            (0, 1, CLASS_SMALL, position / SMALL_WORDS): store_small();
            (0, 1, CLASS_MEDIUM, position / MEDIUM_WORDS): store_medium();
        }
        const default_action = NoAction();
    }

    apply {
        access.apply();
    }
}

#define ENTRY_WORD(i)                                                               \
    (i == 0 ? hdr.head.word0 : (i == 1 ? hdr.head.word1 : (i == 2 ? hdr.head.word2 : \
    (i == 3 ? hdr.tail.word3 : (i == 4 ? hdr.tail.word4 : (i == 5 ? hdr.tail.word5 : \
    (i == 6 ? hdr.tail.word6 : hdr.tail.word7)))))))

#define DECLARE_WORD(n) Word(n) word##n;
#define APPLY_WORD(n)                                                                  \
    word##n.apply(hdr.errand.queue, meta.pass, ENTRY_WORD(n % SMALL_WORDS),            \
                  ENTRY_WORD(n % MEDIUM_WORDS), hdr.held.word##n.bits);

// One action makes all the words valid. If each word's own did, they could not share stages.
#define SHOW_WORD(n) if (n < words) { hdr.held.word##n.setValid(); }
#define SHOW_ACTION(name, word_count)                                                  \
    action name() {                                                                    \
        const bit<16> words = word_count;                                              \
        EACH_WORD(SHOW_WORD)                                                           \
        hdr.errand.payload_bytes = PREAMBLE_BYTES + BATCH_HEADER_BYTES + 4 * words;    \
    }

#define SMALL_ACTION(n) SHOW_ACTION(show_small_##n, n * SMALL_WORDS)
#define MEDIUM_ACTION(n) SHOW_ACTION(show_medium_##n, n * MEDIUM_WORDS)
#define SMALL_NAME(n) show_small_##n;
#define MEDIUM_NAME(n) show_medium_##n;
#define SMALL_ENTRY(n) (CLASS_SMALL, n): show_small_##n();
#define MEDIUM_ENTRY(n) (CLASS_MEDIUM, n): show_medium_##n();

control Slots(inout headers_t hdr, in metadata_t meta) {
    EACH_WORD(DECLARE_WORD)
    EACH_SMALL_FILL(SMALL_ACTION)
    EACH_MEDIUM_FILL(MEDIUM_ACTION)

    table filledWords {
        key = {
            meta.pass.size_class: exact;
            meta.pass.stored: exact;
        }
        actions = { EACH_SMALL_FILL(SMALL_NAME) EACH_MEDIUM_FILL(MEDIUM_NAME) }
        const entries = { EACH_SMALL_FILL(SMALL_ENTRY) EACH_MEDIUM_FILL(MEDIUM_ENTRY) }
        const default_action = show_small_0();
    }

    apply {
        if (meta.pass.draining == 1) {
            filledWords.apply();
        }
        EACH_WORD(APPLY_WORD)
    }
}
