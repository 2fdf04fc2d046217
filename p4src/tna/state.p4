// The headers and metadata that travel with a packet.

// What is left to do with a packet.
enum bit<8> job_t {
    // In this pass through ingress.
    CLASSIFY = 0x00,  // It has just arrived.
    DROP = 0x01,
    ADMIT = 0x02,    // A request that has yet to be checked against its connection.
    REORDER = 0x03,  // A request that has yet to be given a queue.
    PROMPT = 0x04,   // A tick, a release or responses, any of which may drain a queue.

    // In egress, on the way out.
    FORWARD = 0x10,    // Ordinary traffic.
    UNTOUCHED = 0x11,  // A request that is forwarded like it.
    DELIVER = 0x12,    // A result or a fragment.
    REFLECT = 0x13,    // A probe.
    DIRECT = 0x14,     // A request that goes to a worker alone.
    STAGE = 0x15,      // A request for the server's ring.
    BATCH = 0x16,      // Entries that have just been drained.

    // In the next pass through ingress.
    SWEEP = 0x80,           // A tick for the next queue.
    SPLIT = 0x81,           // Responses.
    PART = 0x82,            // Responses cut short after their first result.
    ENQUEUE = 0x83,         // A request that fits its queue.
    ENQUEUE_STAGED = 0x84,  // The head of a WRITE, whose ring slot is in `token`.
    AGAIN = 0x85,           // Either of those, after it made its queue change size class.
    CHECK_RELEASE = 0x86,   // A release whose token has yet to be compared with the queue's.
    CHECK_TICK = 0x87,      // A tick that has yet to find out whether the queue is active.
    RELEASE = 0x88,         // A release, with the number of later batches in `token`.
    TICK = 0x89             // A tick that found the queue inactive.
}

const bit<8> LOOP_JOBS = 0x80;

// In front of every packet inside the switch: from ingress to egress, and from pass to pass.
header errand_h {
    job_t job;

    // The queue's policy.
    worker_t worker;
    bit<8> batch_size;
    bit<8> window;
    bit<8> size_class;

    // As in the batch header.
    bit<8> count;
    bit<8> cause;
    queue_t queue;
    bit<32> token;

    // What a SEND or WRITE of this packet would carry.
    bit<16> payload_bytes;
}

const bit<16> ERRAND_BYTES = 15;

// The entry that a request carries. A small entry is the head alone.
header entry_head_h { bit<32> word0; bit<32> word1; bit<32> word2; }
header entry_tail_h { bit<32> word3; bit<32> word4; bit<32> word5; bit<32> word6; bit<32> word7; }

// The entries that a queue held.
header word_h { bit<32> bits; }
#define WORD_HEADER(n) word_h word##n;
struct words_t { EACH_WORD(WORD_HEADER) }

// Brings a frame with one small result up to Ethernet's shortest.
header padding_h { bit<16> zeros; }

// Follows a batch's errand. Tofino 1's egress parser must read 65 bytes, which a batch may lack.
header runway_h { bit<256> zeros; }
const bit<16> RUNWAY_BYTES = 32;

struct headers_t {
    errand_h errand;
    runway_h runway;

    ethernet_h ethernet;
    vlan_h vlan;
    arp_h arp;
    ipv4_h ipv4;
    udp_h udp;
    bth_h bth;
    preamble_h preamble;
    envelope_h envelope;
    descriptor_h descriptor;
    batch_h batch;
    result_head_h result;
    padding_h padding;

    // A pass at a queue has these instead.
    words_t held;
    entry_head_h head;
    entry_tail_h tail;
    trailer_h trailer;
}

enum bit<2> destination_t { OTHER = 0, SWITCH = 1, SERVER = 2, SWITCH_BY_ARP = 3 }

struct addresses_t {
    mac_t switch_mac;
    ip_t switch_ip;
    ip_t server_ip;
    PortId_t server_port;
    queue_t last_queue;
}

// One pass over a queue's slots.
struct pass_t {
    bit<8> bound;       // A request's batch size, or the batches that left after a released one.
    bit<8> size_class;  // Of the entries held.
    bit<8> stored;      // The entries that the queue held when the pass began.
    bit<1> carrying;    // The packet has an entry for the queue.
    bit<1> draining;    // The entries leave with this packet.
}

// A mirrored copy has the packet's errand, but a job of its own.
struct copy_t {
    MirrorId_t session;
    job_t job;
}

const MirrorType_t MIRROR_COPY = 1;

// These four are found out side by side. Two tables in one stage cannot write the same container.
@pa_solitary("ingress", "meta.from_client")
@pa_solitary("ingress", "meta.disguised")
@pa_solitary("ingress", "meta.malformed")
@pa_solitary("ingress", "meta.destination")
struct metadata_t {
    addresses_t addresses;
    bool from_client;
    bool disguised;  // It claims the switch's or the server's address, or could hide that it does.
    bool malformed;
    bool at_queue;
    destination_t destination;
    drop_t drop_reason;
    queue_t queues_left;  // For a tick to visit.
    pass_t pass;
    copy_t copy;
}

struct egress_headers_t {
    errand_h errand;  // Never emitted.

    ethernet_h ethernet;
    ipv4_h ipv4;
    udp_h udp;
    bth_h bth;
    reth_h reth;
    preamble_h preamble;
    batch_h batch;
}

struct egress_metadata_t {
    job_t job;
    bool to_worker;
    bool rewritten;  // The packet's lengths and checksum are the switch's.
    bit<32> ring_slot;
    copy_t copy;
}

action mirror(out MirrorType_t mirror_type, out copy_t copy, MirrorId_t session, job_t job) {
    mirror_type = MIRROR_COPY;
    copy = {session, job};
}
