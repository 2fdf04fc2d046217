// Splits a packet of responses (Algorithm 3).
//
// Multicast makes a replica for each result, and one for the release. Egress cuts each down to its
// own part. It cannot choose a port, so the part goes round again as a packet of its own.

control Splitting(in headers_t hdr, inout standard_metadata_t standard) {
    apply {
        standard.mcast_grp = (bit<16>)hdr.batch.count;
    }
}

// In egress.
control Part(inout headers_t hdr, inout standard_metadata_t standard) {
    apply {
        if (standard.egress_rid != RELEASE_REPLICA) {
            bit<16> index = standard.egress_rid - 1;
            if (hdr.preamble.size_class == CLASS_LARGE) {
                hdr.one_large = {hdr.large[index].bytes};
            } else if (hdr.preamble.size_class == CLASS_MEDIUM) {
                hdr.one_medium = {hdr.medium[index].bytes};
            } else {
                hdr.one_small = {hdr.small[index].bytes};
            }
            hdr.batch.setInvalid();
            hdr.preamble.kind = KIND_RESULT;
            hdr.udp.length = UDP_BYTES + PREAMBLE_BYTES + stride_of(hdr.preamble.size_class);
        } else if (hdr.preamble.releases == 1) {
            hdr.preamble.kind = KIND_RELEASE;
        } else {
            mark_to_drop(standard);
        }
        hdr.preamble.releases = 0;
        hdr.small.pop_front(MAX_BATCH);
        hdr.medium.pop_front(MAX_BATCH);
        hdr.large.pop_front(MAX_BATCH);
    }
}
