// Splits a packet of responses (Algorithm 3).
//
// Multicast makes a replica for each result, and one for the release. Egress cuts each down to its
// own part. It cannot choose a port, so the part goes round again as a packet of its own, unless
// the replicas were made on the very port that its client is behind.

control Splitting(in headers_t hdr, inout standard_metadata_t standard) {
    apply {
        bit<16> count = (bit<16>)hdr.batch.count;
        standard.mcast_grp = count < FLOOD_GROUP ? count : count + 1;
    }
}

// In egress. A result that it has addressed is `rewritten`.
control Part(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    bit<16> connection = 0;
    bit<32> connect_token = 0;

    action deliver_near(mac_t mac, ip_t ip, udp_port_t udp_port) {
        hdr.ethernet.dst = mac;
        hdr.ipv4.dst = ip;
        hdr.udp.dst_port = udp_port;
        meta.rewritten = true;
    }

    table nearClients {
        key = {
            standard.egress_port: exact @name("port");
            connection: exact @name("connection");
            connect_token: exact @name("connect_token");
        }
        actions = { deliver_near; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_CLIENTS;
    }

#define TAKE(stack, one, bits)                              \
    one = {stack[index].bytes};                             \
    connection = one.bytes[bits - 1:bits - 16];             \
    connect_token = one.bytes[bits - 65:bits - 96];         \
    hdr.preamble.kind = KIND_RESULT;                        \
    hdr.udp.length = UDP_BYTES + PREAMBLE_BYTES + bits / 8;

    apply {
        if (standard.egress_rid != RELEASE_REPLICA) {
            bit<16> index = standard.egress_rid - 1;
            if (hdr.preamble.size_class == CLASS_LARGE) {
                TAKE(hdr.large, hdr.one_large, 1024)
            } else if (hdr.preamble.size_class == CLASS_MEDIUM) {
                TAKE(hdr.medium, hdr.one_medium, 256)
            } else if (hdr.preamble.size_class == CLASS_SMALL) {
                TAKE(hdr.small, hdr.one_small, 96)
            } else {
                hdr.one_wide = hdr.wide[index];
                connection = hdr.one_wide.connection;
                connect_token = hdr.one_wide.connect_token;
                hdr.preamble.kind = KIND_FRAGMENT;
                hdr.preamble.size_class = CLASS_OVERSIZE;
                hdr.udp.length = UDP_BYTES + PREAMBLE_BYTES + FRAGMENT_HEAD_BYTES +
                                 hdr.one_wide.total_bytes[15:0];
            }
            hdr.batch.setInvalid();
            nearClients.apply();
        } else if (hdr.preamble.releases == 1) {
            hdr.preamble.kind = KIND_RELEASE;
        } else {
            mark_to_drop(standard);
        }
        hdr.preamble.releases = 0;
        hdr.small.pop_front(MAX_BATCH);
        hdr.medium.pop_front(MAX_BATCH);
        hdr.large.pop_front(MAX_BATCH);
        hdr.wide.pop_front(MAX_WIDE_RESULTS);
    }
}
