// What a Tofino holds, and the plumbing that the control plane sets up for it.

const bit<32> MAX_QUEUES = 2048;
const bit<32> MAX_CLIENTS = 16384;
const bit<32> MAX_RULES = 8192;
const bit<32> MAX_HOSTS = 4096;
const bit<32> MAX_PORTS = 512;
const bit<32> MAX_WORKERS = 256;
const bit<8> MAX_RESULTS = 32;

#define FIRST_TEN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define DECADE(X, t) X(t##0) X(t##1) X(t##2) X(t##3) X(t##4) X(t##5) X(t##6) X(t##7) X(t##8) X(t##9)

// A queue is a row of 32-bit words, one to a register. A small slot is 3 of them, a medium slot 8.
#if __TARGET_TOFINO__ == 1

// Three of the 12 stages decide when a queue drains. Each of the others has four registers.
#define WORDS 36
#define EACH_WORD(X) DECADE(X, ) DECADE(X, 1) DECADE(X, 2) X(30) X(31) X(32) X(33) X(34) X(35)
#define EACH_SMALL_FILL(X) FIRST_TEN(X) X(10) X(11) X(12)
#define EACH_MEDIUM_FILL(X) X(0) X(1) X(2) X(3) X(4)

const bit<7> LOOP_PORT_IN_PIPE = 68;

#else

// A whole batch must fit the containers that carry headers through the pipeline.
#define WORDS 48
#define EACH_WORD(X) DECADE(X, ) DECADE(X, 1) DECADE(X, 2) DECADE(X, 3) \
    X(40) X(41) X(42) X(43) X(44) X(45) X(46) X(47)
#define EACH_SMALL_FILL(X) FIRST_TEN(X) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
#define EACH_MEDIUM_FILL(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6)

const bit<7> LOOP_PORT_IN_PIPE = 6;

#endif

#define SMALL_WORDS 3
#define MEDIUM_WORDS 8

// The request that fills a queue is never stored, so a batch has one entry more than the slots.
const bit<8> MAX_SMALL_BATCH = WORDS / SMALL_WORDS + 1;
const bit<8> MAX_MEDIUM_BATCH = WORDS / MEDIUM_WORDS + 1;

// Two recirculation ports, so that a burst of results does not hold up requests. Every Tofino has
// these two pipes. The packet generator sends its ticks through the first.
const PortId_t QUEUE_PORT = 2w0 ++ LOOP_PORT_IN_PIPE;
const PortId_t SPLIT_PORT = 2w1 ++ LOOP_PORT_IN_PIPE;

// Mirror sessions. Only a mirrored copy can be cut short, to a length that counts the errand in
// front of it and that Tofino 2 wants to be a multiple of 4.
const MirrorId_t AGAIN_SESSION = 1;   // To QUEUE_PORT, whole.
const MirrorId_t PROMPT_SESSION = 2;  // To QUEUE_PORT, cut to PROMPT_BYTES.
const MirrorId_t STAGED_SESSION = 3;  // From egress to QUEUE_PORT, cut to STAGED_BYTES.
const bit<16> PROMPT_BYTES = 72;
const bit<16> STAGED_BYTES = 124;

// To SPLIT_PORT, cut after the first result: two errands, 54 bytes of headers and one stride.
const MirrorId_t SMALL_PART_SESSION = 4;
const MirrorId_t MEDIUM_PART_SESSION = 5;
const MirrorId_t LARGE_PART_SESSION = 6;

// The multicast group of every attached port. Each port is a node with its number as exclusion id.
const MulticastGroupId_t FLOOD_GROUP = 64;
