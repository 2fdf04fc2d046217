// An ordinary Ethernet switch for all other traffic, which answers ARP and ping at its own address.

control Forwarding(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    action forward(bit<9> port) {
        standard.egress_spec = port;
    }

    action flood() {
        standard.mcast_grp = FLOOD_GROUP;
    }

    table forwarding {
        key = { hdr.ethernet.dst: exact @name("mac"); }
        actions = { forward; @defaultonly flood; }
        const default_action = flood();
        size = MAX_HOSTS;
    }

    action answer_arp() {
        standard.egress_spec = standard.ingress_port;
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = meta.addresses.switch_mac;
        hdr.arp.operation = ARP_REPLY;
        hdr.arp.target_mac = hdr.arp.sender_mac;
        hdr.arp.target_ip = hdr.arp.sender_ip;
        hdr.arp.sender_mac = meta.addresses.switch_mac;
        hdr.arp.sender_ip = meta.addresses.switch_ip;
    }

    action answer_ping() {
        standard.egress_spec = standard.ingress_port;
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = meta.addresses.switch_mac;
        hdr.ipv4.dst = hdr.ipv4.src;
        hdr.ipv4.src = meta.addresses.switch_ip;
        hdr.ipv4.ttl = TIME_TO_LIVE;
        meta.rewritten = true;

        // The checksum gains what the type loses, in ones' complement.
        bit<17> sum = (bit<17>)hdr.icmp.checksum + (bit<17>)((ECHO_REQUEST - ECHO_REPLY) ++ 8w0);
        hdr.icmp.checksum = sum[15:0] + (bit<16>)sum[16:16];
        hdr.icmp.type = ECHO_REPLY;
    }

    apply {
        if (hdr.arp.isValid() && hdr.arp.operation == ARP_REQUEST &&
            hdr.arp.target_ip == meta.addresses.switch_ip) {
            answer_arp();
        } else if (hdr.icmp.isValid() && hdr.ipv4.dst == meta.addresses.switch_ip) {
            answer_ping();
        } else {
            forwarding.apply();
        }
    }
}
