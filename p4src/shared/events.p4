// What the counters count. Each list of labels names a counter's indices for the control plane.
#ifndef TXTRIAGE_EVENTS_P4
#define TXTRIAGE_EVENTS_P4

#define WAY_LABELS inline, staged, direct, untouched
enum bit<8> way_t {
    INLINE = 0,    // Stored in a queue, arguments and all.
    STAGED = 1,    // Written to the server's ring, with its descriptor in a queue.
    DIRECT = 2,    // Sent on alone, steered if steering is on.
    UNTOUCHED = 3  // From a client that the switch does not know, or that asked to bypass it.
}

// Indexed by the cause in the batch header.
#define DRAIN_LABELS none, full, idle, released, ticked

#define DROP_LABELS malformed, forged, wrong_address, unknown_client, stray
enum bit<8> drop_t {
    MALFORMED = 0,       // Truncated, or with lengths that disagree.
    FORGED = 1,          // From a client port, but only the server or the switch may send it.
    WRONG_ADDRESS = 2,   // A request whose connection belongs to another port or address.
    UNKNOWN_CLIENT = 3,  // A result for a connection that the switch does not know.
    STRAY = 4            // For the switch but of no use to it, or responses for another address.
}

#endif
