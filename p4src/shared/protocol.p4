// The numbers of the wire protocol (docs/wire-protocol.md) and of the layers under it.
#ifndef TXTRIAGE_PROTOCOL_P4
#define TXTRIAGE_PROTOCOL_P4

typedef bit<48> mac_t;
typedef bit<32> ip_t;
typedef bit<16> udp_port_t;
typedef bit<16> queue_t;
typedef bit<8> worker_t;
typedef bit<8> priority_t;

const bit<16> ETHERTYPE_IPV4 = 0x0800;
const bit<16> ETHERTYPE_ARP = 0x0806;
const bit<16> ETHERTYPE_VLAN = 0x8100;
const bit<16> ETHERTYPE_SERVICE_VLAN = 0x88a8;
const bit<16> ARP_REQUEST = 1;
const bit<16> ARP_REPLY = 2;
const bit<8> PROTOCOL_UDP = 17;
const bit<3> DONT_FRAGMENT = 0b010;

// Worker w listens on TRIAGE_PORT + w, so the low byte of a port is its worker.
const udp_port_t TRIAGE_PORT = 7424;
const udp_port_t TRIAGE_PORT_MASK = 0xff00;
const udp_port_t ROCE_PORT = 4791;

const bit<8> VERSION = 1;

const bit<8> KIND_REQUEST = 1;
const bit<8> KIND_BATCH = 2;
const bit<8> KIND_RESPONSES = 3;
const bit<8> KIND_RELEASE = 4;
const bit<8> KIND_TICK = 5;
const bit<8> KIND_RESULT = 6;
const bit<8> KIND_FRAGMENT = 7;
const bit<8> KIND_PROBE = 8;

const bit<8> CLASS_SMALL = 0;
const bit<8> CLASS_MEDIUM = 1;
const bit<8> CLASS_LARGE = 2;
const bit<8> CLASS_OVERSIZE = 3;

const bit<8> CAUSE_NONE = 0;
const bit<8> CAUSE_FULL = 1;
const bit<8> CAUSE_IDLE = 2;
const bit<8> CAUSE_RELEASED = 3;
const bit<8> CAUSE_TICKED = 4;

// A descriptor with this length stands for a request in the server's ring.
const bit<8> LENGTH_STAGED = 255;

const bit<8> OPCODE_SEND_ONLY = 0x24;
const bit<8> OPCODE_WRITE_ONLY = 0x2a;
const bit<16> DEFAULT_PARTITION_KEY = 0xffff;

// The queue pair that every worker sends to. The parser knows the server's messages by it.
const bit<24> SWITCH_QUEUE_PAIR = 0x7424;

#endif
