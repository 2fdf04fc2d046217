// What the software targets hold, and the plumbing that the control plane sets up for them.

const bit<32> MAX_QUEUES = 2048;
const bit<32> MAX_CLIENTS = 16384;
const bit<32> MAX_RULES = 8192;
const bit<32> MAX_HOSTS = 4096;
const bit<32> MAX_PORTS = 512;
const bit<32> MAX_WORKERS = 256;

// The request that fills a queue is never stored, so a queue has one slot less than this.
#define MAX_BATCH 32

// Nothing is attached to this port. Egress sends what reaches it back to ingress.
const bit<9> LOOP_PORT = 510;

// Clones to the loop port.
const bit<32> LOOP_SESSION = 1;

// Multicast group n makes n replicas on the loop port, numbered from 1, and this one more.
const bit<16> RELEASE_REPLICA = MAX_BATCH + 1;

// The multicast group of every attached port.
const bit<16> FLOOD_GROUP = 64;
