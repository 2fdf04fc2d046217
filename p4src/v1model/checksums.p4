// Lengths and checksums of the packets that the switch rewrote. Others keep theirs, right or wrong.

// In egress. Cutting the frame to length removes a sender's padding, and the ICRC of a SEND.
control Lengths(inout headers_t hdr) {
    apply {
        hdr.ipv4.length = IPV4_BYTES + hdr.udp.length;
        hdr.udp.checksum = 0;
        truncate((bit<32>)(ETHERNET_BYTES + hdr.ipv4.length));
    }
}

control VerifyChecksums(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control UpdateChecksums(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(meta.rewritten, {
            hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.tos, hdr.ipv4.length, hdr.ipv4.id,
            hdr.ipv4.flags, hdr.ipv4.fragment_offset, hdr.ipv4.ttl, hdr.ipv4.protocol,
            hdr.ipv4.src, hdr.ipv4.dst
        }, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}
