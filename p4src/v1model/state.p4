// The headers and metadata that travel with a packet.

// Values of standard_metadata.instance_type.
const bit<32> INSTANCE_CLONED = 1;
const bit<32> INSTANCE_RECIRCULATED = 4;

// The field list of the metadata that a clone keeps.
const bit<8> KEPT_BY_CLONE = 1;

// An entry as a slot holds it: from the left, and padded with zeros to the largest stride.
typedef bit<1024> entry_t;

// Entries and results are opaque, and have the same strides.
header small_h { bit<96> bytes; }
header medium_h { bit<256> bytes; }
header large_h { bit<1024> bytes; }

// With their padding. The ICRC can cover only what was parsed.
header arguments_h { varbit<11200> bytes; }

struct headers_t {
    ethernet_h ethernet;
    vlan_h vlan;
    arp_h arp;
    ipv4_h ipv4;
    udp_h udp;
    bth_h bth;
    reth_h reth;
    preamble_h preamble;

    envelope_h envelope;
    descriptor_h descriptor;
    arguments_h arguments;
    staged_h staged;

    // The entries of a batch that came from slots, or the results in a packet of responses.
    batch_h batch;
    small_h[MAX_BATCH] small;
    medium_h[MAX_BATCH] medium;
    large_h[MAX_BATCH] large;

    // The entry that ends a batch without having been stored, or a result that was split off.
    small_h one_small;
    medium_h one_medium;
    large_h one_large;

    result_head_h result;
    trailer_h trailer;
}

// What is left to do with a packet in ingress.
enum bit<8> job_t {
    NONE = 0,     // It was dropped, stored or sent on its way.
    FORWARD = 1,  // Ordinary traffic.
    ADMIT = 2,    // A request that has yet to be checked against its connection.
    ENQUEUE = 3,  // A request for a queue.
    PROMPT = 4,   // A release or a tick, either of which may drain a queue.
    STAGE = 5,    // A request for the server's ring.
    DIRECT = 6,   // A request that goes to a worker alone.
    BATCH = 7,    // A batch that has just been drained.
    SPLIT = 8,    // Responses.
    DELIVER = 9,  // A result or a fragment.
    REFLECT = 10  // A probe.
}

struct addresses_t {
    mac_t switch_mac;
    ip_t switch_ip;
    mac_t server_mac;
    ip_t server_ip;
    bit<9> server_port;
    queue_t last_queue;
}

// A queue's settings.
struct policy_t {
    bit<8> batch_size;
    bit<8> size_class;
    bit<8> window;
    bit<8> sorted;
}

// One pass over a queue's slots.
struct pass_t {
    bit<8> stored;      // The entries that the queue held when the pass began.
    bit<8> size_class;  // Their stride.
    bool storing;       // The carried entry stays in the queue.
    bool sorting;       // The carried entry takes the place of the first with a lower priority.
    bool shifting;      // It did, so each later entry moves down one slot.
    bool draining;      // The entries leave with this packet.
}

struct metadata_t {
    job_t job;
    addresses_t addresses;
    bool from_client;
    bool rewritten;  // The packet's lengths and checksum are the switch's.
    bool converted;  // The switch made it a RoCE packet.
    bit<8> results_left;

    worker_t worker;
    queue_t queue;
    policy_t policy;
    pass_t pass;

    // The carried entry.
    entry_t entry;
    priority_t priority;

    @field_list(KEPT_BY_CLONE)
    bit<32> ring_slot;
}

error { BadLength, BadCount, BadSizeClass }

bit<16> stride_of(in bit<8> size_class) {
    return size_class == CLASS_LARGE ? LARGE_BYTES :
           (size_class == CLASS_MEDIUM ? MEDIUM_BYTES : SMALL_BYTES);
}
