// The part of the embedded switch's subset that txtriage's own program leaves unused.
// `make traces` compiles it and records what BMv2 does with it.

#define V1MODEL_VERSION 20200408
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 255;
const bit<9> LOOP_PORT = 510;
const bit<16> EVERY_PORT = 1;
const bit<16> ONE_PORT_MANY_TIMES = 3;
const bit<32> REFILLING_METER = 3;

enum bit<8> op_t {
    ARITHMETIC = 0, WIDE = 1, STACK = 2, HASH = 3, TABLES = 4, REGISTERS = 5, EXIT = 6, TRUNCATE = 7,
    CLONE = 8, MULTICAST = 9, RECIRCULATE = 10, RANGES = 11, METERS = 12, RESUBMIT = 13,
    EGRESS_CLONE = 14, RANDOM = 15, TIMES = 16,
    TO_CPU = 250, FOREVER = 251, RESUBMIT_FOREVER = 252, CLONE_FOREVER = 253, WITNESS = 255
}

@controller_header("packet_in") header packet_in_h { bit<9> port; bit<7> reason; }
@controller_header("packet_out") header packet_out_h { bit<7> unused; bit<9> port; }
header ethernet_h { bit<48> dst; bit<48> src; bit<16> ether_type; }
header test_h { op_t op; bit<3> a; bit<13> b; bit<8> c; bit<32> x; bit<64> y; bit<16> sum; }
header wide_h { bit<128> p; bit<8> between; bit<128> q; }
header tag_h { bit<1> last; bit<15> value; }
header options_h { bit<8> kind; varbit<64> bytes; }
header report_h { bit<32> length; bit<16> rid; bit<8> type; bit<7> fault; bit<1> bad; bit<16> kept; }
header times_h {
    bit<48> arrived; bit<48> left; bit<32> enqueued; bit<32> waited;
    bit<32> enq_depth; bit<32> deq_depth; bit<8> colour;
}

struct headers_t {
    packet_in_h packet_in;
    packet_out_h packet_out;
    ethernet_h ethernet;
    test_h test;
    report_h report;
    wide_h wide;
    tag_h[4] tags;
    options_h options;
    times_h times;
}

struct metadata_t {
    @field_list(1) bit<8> kept;
    bit<8> lost;
    bit<2> colour;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t standard) {
    state start {
        transition select(standard.ingress_port) { CPU_PORT: from_cpu; default: ethernet; }
    }
    state from_cpu {
        packet.extract(hdr.packet_out);
        transition accept;
    }
    state ethernet {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.test);
        transition select(hdr.test.op, hdr.test.a) {
            (op_t.WIDE, _): wide;
            (op_t.REGISTERS, _): wide;
            (op_t.EGRESS_CLONE, _): wide;
            (op_t.STACK, _): tag;
            (op_t.HASH, 0 .. 2): skip;
            (op_t.HASH, _): options;
        }
    }
    state wide {
        packet.extract(hdr.wide);
        transition accept;
    }
    state tag {
        packet.extract(hdr.tags.next);
        transition select(hdr.tags.last.last) { 0: tag; 1: accept; }
    }
    state skip {
        meta.lost = (bit<8>)packet.lookahead<bit<12>>()[9:3];
        packet.advance((bit<32>)(hdr.test.c & 0x1c));
        transition accept;
    }
    state options {
        packet.extract(hdr.options, (bit<32>)(hdr.test.c & 0x7c));
        transition accept;
    }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.test.isValid() && hdr.test.a != 7, {hdr.test.c}, hdr.test.sum,
                        HashAlgorithm.csum16);
    }
}

control Exercise(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    register<bit<12>, bit<8>>(4) narrow;
    register<bit<128>, bit<8>>(4) wide;
    counter<bit<32>>(8, CounterType.packets_and_bytes) seen;
    meter<bit<32>>(4, MeterType.packets) by_packets;
    meter<bit<32>>(4, MeterType.bytes) by_bytes;
    direct_counter(CounterType.packets_and_bytes) hits;
    direct_counter(CounterType.packets_and_bytes) prefix_hits;
    direct_meter<bit<2>>(MeterType.bytes) policer;

    action compute() {
        bit<32> x = hdr.test.x;
        if (hdr.test.a < 2) {
            hdr.test.y = (hdr.test.y * (bit<64>)x - 7) ^ (hdr.test.y >> hdr.test.c[6:0]);
        } else if (hdr.test.a < 4) {
            hdr.test.y = ~(hdr.test.y << hdr.test.c[6:0]) |+| (x ++ x);
            hdr.test.b[9:2] = -hdr.test.c;
        } else {
            hdr.test.b = hdr.test.b |-| (bit<13>)x;
        }
        hdr.test.x = x > hdr.test.y[31:0] ? x + x : (x << 5 | (bit<32>)(bit<1>)(hdr.test.c >= 100));
    }

    action rearrange() {
        bit<128> p = hdr.wide.p;
        hdr.wide.between = (p[127:48] == hdr.wide.q[127:48] ? 8w1 : 8w0) | (p != 0 ? 8w2 : 8w0);
        hdr.wide.p = hdr.test.a < 4 ? hdr.wide.q >> 13 : hdr.test.y ++ p[95:32];
        hdr.wide.q = p[100:0] ++ hdr.test.b ++ 14w0x2001;
        hdr.wide.q[71:60] = hdr.test.x[11:0];
        hdr.test.y = p[70:7];
    }

    action set(bit<9> port, bit<64> y) {
        standard.egress_spec = port;
        hdr.test.y = y;
    }
    action mark(bit<8> c) { hdr.test.c = c; }
    action discard() { mark_to_drop(standard); }
    action police(bit<8> c) {
        policer.read(meta.colour);
        hdr.test.c = c;
    }

    table prefixes {
        key = { hdr.test.a: exact @name("a"); hdr.test.x: lpm @name("x"); }
        actions = { set; discard; NoAction; }
        counters = prefix_hits;
        size = 32;
    }
    table patterns {
        key = { hdr.test.b: ternary @name("b"); hdr.test.y: ternary @name("y");
                hdr.test.a: optional @name("a"); }
        actions = { mark; NoAction; }
    }
    table fixed {
        key = { hdr.test.c & 0x0f: ternary @name("c"); hdr.wide.isValid(): exact @name("wide"); }
        actions = { mark; NoAction; }
        const entries = {
            (3, false): mark(0xaa);
            (1 &&& 1, false): mark(0xbb);
        }
        const default_action = NoAction();
    }
    table ranges {
        key = { hdr.test.b: range @name("b"); hdr.test.y: range @name("y");
                hdr.test.a: ternary @name("a"); }
        actions = { police; NoAction; }
        counters = hits;
        meters = policer;
    }
    table bands {
        key = { hdr.test.c: range @name("c"); }
        actions = { mark; }
        const entries = {
            0: mark(1);
            100 .. 149: mark(2);
            50 .. 199: mark(3);
            _: mark(4);
        }
    }

    apply {
        if (hdr.packet_out.isValid()) {
            standard.egress_spec = hdr.packet_out.port;
            hdr.packet_out.setInvalid();
            exit;
        }
        standard.egress_spec = 2;
        if (standard.parser_error != error.NoError) {
            return;
        }
        if (hdr.test.op != op_t.WITNESS) {
            seen.count((bit<32>)hdr.test.a);
        }
        meta.kept = meta.kept + hdr.test.c;
        meta.lost = meta.lost + 1;
        bool again = standard.instance_type == 4;
        bit<8> index = (bit<8>)hdr.test.a[1:0];

        switch (hdr.test.op) {
            op_t.ARITHMETIC: { compute(); }
            op_t.WIDE: { rearrange(); }
            op_t.STACK: {
                if (hdr.test.a == 0) {
                    hdr.tags.pop_front(1);
                } else if (hdr.test.a == 1) {
                    hdr.tags.push_front(2);
                    hdr.tags[0] = {0, hdr.test.x[14:0]};
                } else if (hdr.test.a == 2) {
                    hdr.tags[3] = hdr.tags[1];
                    hdr.tags[0].setInvalid();
                } else {
                    hdr.tags[hdr.test.a >> 2].value = hdr.tags[0].value + 1;
                }
            }
            op_t.HASH: {
                hash(hdr.test.x, HashAlgorithm.crc32, 32w5, {hdr.test.b, hdr.test.y, hdr.test.c},
                     32w1000003);
                hash(hdr.test.y, HashAlgorithm.crc16, 16w0, {hdr.ethernet, hdr.options}, 32w65536);
                hash(hdr.test.b, HashAlgorithm.csum16, 13w1, {hdr.test.a, hdr.test.x, 8w7},
                     hdr.test.c);
            }
            op_t.TABLES: {
                switch (prefixes.apply().action_run) {
                    set: { hdr.test.x = 1; }
                    NoAction: {
                        if (!patterns.apply().hit) {
                            fixed.apply();
                        }
                    }
                }
            }
            op_t.REGISTERS: {
                bit<12> total;
                narrow.read(total, index);
                narrow.write(index, total + hdr.test.x[11:0]);
                hdr.test.x = (bit<32>)total;
                wide.read(hdr.wide.q, index);
                wide.write(index, hdr.wide.p);
            }
            op_t.EXIT: {
                if (hdr.test.a < 4) {
                    exit;
                }
            }
            op_t.TRUNCATE: {
                truncate(20 + (bit<32>)hdr.test.c[4:0]);
                standard.mcast_grp = (bit<16>)hdr.test.a[0:0];
            }
            op_t.CLONE: {
                clone_preserving_field_list(CloneType.I2E, (bit<32>)hdr.test.a, 1);
                hdr.test.x = 0;
            }
            op_t.MULTICAST: { standard.mcast_grp = (bit<16>)hdr.test.a; }
            op_t.RECIRCULATE: { standard.egress_spec = again ? 9w3 : LOOP_PORT; }
            op_t.RANGES: {
                if (!ranges.apply().hit) {
                    bands.apply();
                }
                hdr.test.x = (bit<32>)meta.colour;
            }
            op_t.METERS: {
                by_packets.execute_meter((bit<32>)hdr.test.a[0:0], hdr.test.c);
                by_bytes.execute_meter((bit<32>)index, hdr.test.x);
            }
            op_t.RESUBMIT: {
                hdr.test.y = standard.instance_type ++ standard.packet_length[22:0] ++
                             standard.ingress_port;
                hdr.test.x = hdr.test.x + 1;
                meta.kept = meta.kept - hdr.test.c + 1;
                if (meta.kept <= index) {
                    resubmit_preserving_field_list(1);
                    if (hdr.test.a > 3) {
                        clone_preserving_field_list(CloneType.I2E, 1, 1);
                        standard.mcast_grp = EVERY_PORT;
                    }
                }
            }
            op_t.EGRESS_CLONE: {
                standard.mcast_grp = (bit<16>)hdr.test.b[2:2];
                if (hdr.test.b[5:3] == 1) {
                    clone(CloneType.I2E, 1);
                }
            }
            op_t.RANDOM: {
                random(hdr.test.x, (bit<32>)hdr.test.c, (bit<32>)hdr.test.c + 5);
                random(hdr.test.y, 0, 0xffffffffffffffff);
            }
            op_t.TIMES: {
                hdr.times.setValid();
                by_packets.execute_meter(REFILLING_METER, hdr.times.colour);
                standard.mcast_grp = hdr.test.a == 0 ? ONE_PORT_MANY_TIMES : 0;
            }
            op_t.RESUBMIT_FOREVER: { resubmit_preserving_field_list(1); }
            op_t.TO_CPU: {
                hdr.packet_in = {standard.ingress_port, hdr.test.c[6:0]};
                standard.egress_spec = CPU_PORT;
            }
            op_t.FOREVER: { standard.egress_spec = LOOP_PORT; }
            op_t.WITNESS: {
                standard.egress_spec = LOOP_PORT;
                standard.mcast_grp = again ? EVERY_PORT : 0;
            }
        }
        hdr.ethernet.src = hdr.ethernet.dst;
    }
}

control Report(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        if (standard.egress_port == LOOP_PORT) {
            recirculate_preserving_field_list(1);
        } else if (hdr.test.isValid()) {
            error cause = standard.parser_error;
            bit<7> fault = (cause == error.NoError ? 7w1 : 7w0) |
                           (cause == error.PacketTooShort ? 7w2 : 7w0) |
                           (cause == error.StackOutOfBounds ? 7w4 : 7w0) |
                           (cause == error.HeaderTooShort ? 7w8 : 7w0) |
                           (standard.ingress_global_timestamp == 0 ? 7w16 : 7w0);
            // Each replica must start from what ingress left, not from the one before it.
            meta.lost = meta.lost + 16;
            hdr.test.x = hdr.test.x + 1;
            hdr.report = {standard.packet_length, standard.egress_rid, standard.instance_type[7:0],
                          fault, standard.checksum_error, meta.kept ++ meta.lost};
            if (standard.egress_rid == 9) {
                mark_to_drop(standard);
            }
            if (hdr.times.isValid()) {
                hdr.times.arrived = standard.ingress_global_timestamp;
                hdr.times.left = standard.egress_global_timestamp;
                hdr.times.enqueued = standard.enq_timestamp;
                hdr.times.waited = standard.deq_timedelta;
                hdr.times.enq_depth = (bit<32>)standard.enq_qdepth;
                hdr.times.deq_depth = (bit<32>)standard.deq_qdepth;
            }
            if (hdr.test.op == op_t.EGRESS_CLONE && hdr.wide.isValid() && hdr.test.b[1:0] != 0) {
                // The clone has this packet's headers, and counts down the generations.
                hdr.test.b = hdr.test.b - 1;
                hdr.wide.p = hdr.wide.p[119:0] ++ hdr.wide.p[127:120];
                clone_preserving_field_list(CloneType.E2E, (bit<32>)hdr.test.a[1:0], 1);
                if (hdr.test.a > 3) {
                    mark_to_drop(standard);
                }
            }
            if (hdr.test.op == op_t.CLONE_FOREVER) {
                clone(CloneType.E2E, 1);
            }
        }
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum_with_payload(hdr.report.isValid() && hdr.test.op == op_t.HASH,
                                     {hdr.test.c, hdr.test.x}, hdr.test.sum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

V1Switch(Parse(), Verify(), Exercise(), Report(), Update(), Deparse()) main;
