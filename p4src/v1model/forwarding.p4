// An ordinary Ethernet switch for all other traffic, which also answers ARP for its own address.

control Forwarding(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t standard) {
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

    apply {
        if (hdr.arp.isValid() && hdr.arp.operation == ARP_REQUEST &&
            hdr.arp.target_ip == meta.addresses.switch_ip) {
            answer_arp();
        } else {
            forwarding.apply();
        }
    }
}
