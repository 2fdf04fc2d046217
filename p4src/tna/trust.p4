// Drops what a client may not send. Every port is a client's unless the controller says otherwise.

control Trust(inout headers_t hdr, inout metadata_t meta, in PortId_t ingress_port) {
    action trust() {
        meta.from_client = false;
    }

    table ports {
        key = { ingress_port: exact @name("port"); }
        actions = { trust; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_PORTS;
    }

    action forged() {
        drop(hdr.errand.job, meta.drop_reason, drop_t.FORGED);
    }

    table forgeries {
        key = {
            hdr.errand.job: ternary;
            meta.disguised: ternary;
            hdr.descriptor.length: ternary;
            meta.destination: ternary;
            hdr.udp.isValid(): ternary;
            hdr.udp.dst_port: ternary;
            hdr.preamble.isValid(): ternary;
            hdr.preamble.kind: range;
        }
        actions = { forged; NoAction; }
        const entries = {
            (job_t.DROP, _, _, _, _, _, _, _): NoAction();
            (_, true, _, _, _, _, _, _): forged();
            (job_t.ADMIT, _, LENGTH_STAGED, _, _, _, _, _): forged();
            (_, _, _, destination_t.OTHER, _, _, _, _): NoAction();
            (_, _, _, _, true, ROCE_PORT, _, _): forged();
            (_, _, _, _, _, _, true, KIND_BATCH .. KIND_PROBE): forged();
        }
        const default_action = NoAction();
    }

#define DISGUISED_IF_OURS(ip)                           \
    if (ip == meta.addresses.switch_ip) {               \
        meta.disguised = true;                          \
    } else if (ip == meta.addresses.server_ip) {        \
        meta.disguised = true;                          \
    }

    apply {
        ports.apply();
        if (hdr.ipv4.isValid()) {
            DISGUISED_IF_OURS(hdr.ipv4.src)
        } else if (hdr.arp.isValid()) {
            DISGUISED_IF_OURS(hdr.arp.sender_ip)
        } else if (hdr.vlan.isValid() && hdr.vlan.id == 0) {
            // Linux strips a tag with id 0, so it would carry a packet past the other rules.
            meta.disguised = true;
        }
        if (meta.from_client) {
            forgeries.apply();
        }
    }
}

// In egress, which alone knows a frame's length. What follows a request in its frame would follow
// the batch that it ends, and could take other clients' requests past the server's MTU.
control FrameLength(inout egress_metadata_t meta, in bit<16> frame_bytes,
                    inout bit<3> drop_control) {
    apply {
        // A medium request is 117 bytes with its errand and FCS.
        if (meta.job == job_t.ENQUEUE && frame_bytes >= 128) {
            meta.job = job_t.DROP;
            drop_control = 1;
        }
    }
}
