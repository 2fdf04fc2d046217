// Converts between UDP and RoCEv2 (the paper's section 4.4).

// Wraps a request or batch as a SEND, or a request that is too long for its queue as a WRITE.
// Both use the worker's one queue pair, so a batch cannot overtake the arguments that it names.
control ToRdma(inout headers_t hdr, inout metadata_t meta) {
    register<bit<24>, worker_t>(MAX_WORKERS) sequenceNumbers;
    register<bit<32>, worker_t>(MAX_WORKERS) ringHeads;

    bit<16> payload_bytes;
    bit<24> peer = 0;
    bit<32> ring_key = 0;
    bit<64> ring = 0;
    bit<32> slot_mask = 0;

    // With `sends` 0 only staged requests are converted, and batches stay on UDP.
    action convert(bit<24> queue_pair, bit<32> remote_key, bit<64> ring_address, bit<32> ring_mask,
                   bit<16> path_mtu, bit<8> sends) {
        meta.converted = payload_bytes <= path_mtu && (sends != 0 || meta.job == job_t.STAGE);
        peer = queue_pair;
        ring_key = remote_key;
        ring = ring_address;
        slot_mask = ring_mask;
    }

    table queuePairs {
        key = { meta.worker: exact @name("worker"); }
        actions = { convert; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_WORKERS;
    }

    action wrap(bit<8> opcode) {
        bit<24> sequence;
        sequenceNumbers.read(sequence, meta.worker);
        sequenceNumbers.write(meta.worker, sequence + 1);
        hdr.bth = {opcode, BTH_MIGRATED, 0, 0, DEFAULT_PARTITION_KEY, 0, peer, 0, sequence};
        hdr.trailer.setValid();
        hdr.udp.length = UDP_BYTES + BTH_BYTES + payload_bytes + TRAILER_BYTES;
    }

    // The clone comes back as the staged entry, after the WRITE has left.
    action stage() {
        bit<32> head;
        ringHeads.read(head, meta.worker);
        ringHeads.write(meta.worker, head + 1);
        meta.ring_slot = head & slot_mask;
        hdr.reth = {ring + ((bit<64>)meta.ring_slot << RING_SLOT_SHIFT), ring_key,
                    (bit<32>)payload_bytes};
        hdr.udp.length = hdr.udp.length + RETH_BYTES;
        clone_preserving_field_list(CloneType.I2E, LOOP_SESSION, KEPT_BY_CLONE);
    }

    apply {
        payload_bytes = hdr.udp.length - UDP_BYTES;
        if (meta.job != job_t.BATCH) {
            payload_bytes = payload_bytes - TRAILER_BYTES;
        }
        queuePairs.apply();
        if (meta.converted && meta.job == job_t.STAGE) {
            wrap(OPCODE_WRITE_ONLY);
            stage();
            count_way(way_t.STAGED);
        } else {
            if (meta.converted) {
                wrap(OPCODE_SEND_ONLY);
            }
            if (meta.job != job_t.BATCH) {
                count_way(way_t.DIRECT);
            }
        }
    }
}

// Turns one of the server's SENDs into the datagram that it carries.
control FromRdma(inout headers_t hdr) {
    apply {
        hdr.udp.src_port = TRIAGE_PORT;
        hdr.udp.dst_port = TRIAGE_PORT;
        hdr.udp.length = hdr.udp.length - (BTH_BYTES + TRAILER_BYTES) - (bit<16>)hdr.bth.pad_count;
        hdr.bth.setInvalid();
    }
}

// In egress: turns the clone of a staged request into a request for the ring slot that holds it.
control StagedEntry(inout headers_t hdr, in metadata_t meta) {
    apply {
        hdr.preamble.size_class = CLASS_SMALL;
        hdr.descriptor.length = LENGTH_STAGED;
        REMOVE_ARGUMENTS(hdr);
        hdr.staged = {meta.ring_slot};
        hdr.udp.length = REQUEST_OVERHEAD_BYTES + SMALL_BYTES;
        hdr.ipv4.length = IPV4_BYTES + hdr.udp.length;
    }
}

#define ELEMENT(n, stack) hdr.stack[n],
#define ELEMENTS(n, stack) BANK(ELEMENT, n, stack)

// In egress: the CRC-32 of the packet with ones in the fields that routers may change, and in
// place of InfiniBand's local route header. Only valid headers count.
control Icrc(inout headers_t hdr) {
    apply {
        bit<32> crc;
        hash(crc, HashAlgorithm.crc32, 32w0, {
            64w0xffffffffffffffff,
            hdr.ipv4.version, hdr.ipv4.ihl, 8w0xff, hdr.ipv4.length, hdr.ipv4.id, hdr.ipv4.flags,
            hdr.ipv4.fragment_offset, 8w0xff, hdr.ipv4.protocol, 16w0xffff, hdr.ipv4.src,
            hdr.ipv4.dst,
            hdr.udp.src_port, hdr.udp.dst_port, hdr.udp.length, 16w0xffff,
            hdr.bth.opcode, hdr.bth.event_and_migration, hdr.bth.pad_count, hdr.bth.version,
            hdr.bth.partition_key, 8w0xff, hdr.bth.queue_pair, hdr.bth.acknowledge,
            hdr.bth.sequence,
            hdr.reth, hdr.preamble, hdr.envelope, hdr.descriptor, hdr.arguments, hdr.batch,
            EACH_BANK(ELEMENTS, small) EACH_BANK(ELEMENTS, medium) EACH_BANK(ELEMENTS, large)
            hdr.last64, hdr.last32, hdr.last16, hdr.last8, hdr.last4
        }, 64w0x100000000);
        hdr.trailer.icrc = crc[7:0] ++ crc[15:8] ++ crc[23:16] ++ crc[31:24];
    }
}
