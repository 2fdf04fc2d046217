// An ordinary Ethernet switch for all other traffic, which also answers ARP for its own address.

control Forwarding(inout headers_t hdr, in metadata_t meta, in PortId_t ingress_port,
                   inout ingress_intrinsic_metadata_for_tm_t tm) {
    action forward(PortId_t port) {
        tm.ucast_egress_port = port;
    }

    action flood() {
        tm.mcast_grp_a = FLOOD_GROUP;
        tm.level1_exclusion_id[15:9] = 0;
        tm.level1_exclusion_id[8:0] = ingress_port;
    }

    table forwarding {
        key = { hdr.ethernet.dst: exact @name("mac"); }
        actions = { forward; @defaultonly flood; }
        const default_action = flood();
        size = MAX_HOSTS;
    }

    action answer_arp() {
        tm.ucast_egress_port = ingress_port;
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = meta.addresses.switch_mac;
        hdr.arp.operation = ARP_REPLY;
        hdr.arp.target_mac = hdr.arp.sender_mac;
        hdr.arp.target_ip = hdr.arp.sender_ip;
        hdr.arp.sender_mac = meta.addresses.switch_mac;
        hdr.arp.sender_ip = meta.addresses.switch_ip;
    }

    apply {
        if (meta.destination == destination_t.SWITCH_BY_ARP && hdr.arp.operation == ARP_REQUEST) {
            answer_arp();
        } else {
            forwarding.apply();
        }
    }
}
