// The headers of the wire protocol (docs/wire-protocol.md) and of the layers under it.
#ifndef TXTRIAGE_HEADERS_P4
#define TXTRIAGE_HEADERS_P4

#include "protocol.p4"

header ethernet_h {
    mac_t dst;
    mac_t src;
    bit<16> ether_type;
}

header vlan_h {
    bit<4> priority;
    bit<12> id;
    bit<16> ether_type;
}

header arp_h {
    bit<16> hardware_type;
    bit<16> protocol_type;
    bit<8> hardware_length;
    bit<8> protocol_length;
    bit<16> operation;
    mac_t sender_mac;
    ip_t sender_ip;
    mac_t target_mac;
    ip_t target_ip;
}

header ipv4_h {
    bit<4> version;
    bit<4> ihl;
    bit<8> tos;
    bit<16> length;
    bit<16> id;
    bit<3> flags;
    bit<13> fragment_offset;
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    ip_t src;
    ip_t dst;
}

header udp_h {
    udp_port_t src_port;
    udp_port_t dst_port;
    bit<16> length;
    bit<16> checksum;
}

// InfiniBand's base transport header.
header bth_h {
    bit<8> opcode;
    bit<2> event_and_migration;
    bit<2> pad_count;
    bit<4> version;
    bit<16> partition_key;
    bit<8> congestion;
    bit<24> queue_pair;
    bit<8> acknowledge;
    bit<24> sequence;
}

// InfiniBand's RDMA extended transport header.
header reth_h {
    bit<64> address;
    bit<32> remote_key;
    bit<32> length;
}

header preamble_h {
    bit<8> version;
    bit<8> kind;
    bit<6> reserved;
    bit<1> releases;
    bit<1> bypass;
    bit<8> size_class;
}

header envelope_h {
    bit<16> partition;
    bit<8> affinity;
    priority_t priority;
    bit<32> connect_token;
    bit<32> checksum;
    bit<16> argument_bytes;
    bit<16> reserved;
}

header descriptor_h {
    bit<16> connection;
    bit<8> type;
    bit<8> length;
    bit<32> sequence;
}

// The arguments of a staged entry.
header staged_h {
    bit<32> ring_slot;
}

// Zeros at the end of a request, and the ICRC at the end of a RoCE packet.
header trailer_h {
    bit<32> icrc;
}

header batch_h {
    queue_t queue;
    bit<8> count;
    bit<8> cause;
    bit<32> token;
}

header result_head_h {
    bit<16> connection;
    bit<8> status;
    bit<8> length;
    bit<32> sequence;
    bit<32> connect_token;
}

#endif
