// Lengths and checksums of the packets that the switch rewrote. Others keep theirs, right or wrong.

// In egress.
control Lengths(inout egress_headers_t hdr) {
    apply {
        hdr.ipv4.length = hdr.udp.length + IPV4_BYTES;
        hdr.udp.checksum = 0;
    }
}

// The copy is of the packet as it leaves.
control EgressDeparser(packet_out packet, inout egress_headers_t hdr, in egress_metadata_t meta,
                       in egress_intrinsic_metadata_for_deparser_t to_deparser) {
    Checksum() checksum;
    Mirror() copies;

    apply {
        if (meta.rewritten) {
            hdr.ipv4.checksum = checksum.update({
                hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.tos, hdr.ipv4.length, hdr.ipv4.id,
                hdr.ipv4.flags, hdr.ipv4.fragment_offset, hdr.ipv4.ttl, hdr.ipv4.protocol,
                hdr.ipv4.src, hdr.ipv4.dst
            });
        }
        if (to_deparser.mirror_type == MIRROR_COPY) {
            copies.emit<errand_h>(meta.copy.session, ERRAND_OF_COPY(meta.ring_slot));
        }
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
        packet.emit(hdr.udp);
        packet.emit(hdr.bth);
        packet.emit(hdr.reth);
        packet.emit(hdr.preamble);
        packet.emit(hdr.batch);
    }
}
