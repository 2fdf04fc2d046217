// The sizes that the wire protocol fixes. A target's own are in its limits.p4.
#ifndef TXTRIAGE_SIZES_P4
#define TXTRIAGE_SIZES_P4

const bit<16> ETHERNET_BYTES = 14;
const bit<16> IPV4_BYTES = 20;
const bit<16> UDP_BYTES = 8;
const bit<16> BTH_BYTES = 12;
const bit<16> RETH_BYTES = 16;
const bit<16> PREAMBLE_BYTES = 4;
const bit<16> ENVELOPE_BYTES = 16;
const bit<16> DESCRIPTOR_BYTES = 8;
const bit<16> BATCH_HEADER_BYTES = 8;
const bit<16> TRAILER_BYTES = 4;

// The strides of the size classes. The smallest is what a Tofino 1 can keep for each slot.
const bit<16> SMALL_BYTES = 12;
const bit<16> MEDIUM_BYTES = 32;
const bit<16> LARGE_BYTES = 128;

// A request with this many bytes of arguments still fits a 1500-byte MTU.
const bit<16> MAX_ARGUMENT_BYTES = 1400;

// The UDP length of a request, less its entry.
const bit<16> REQUEST_OVERHEAD_BYTES = UDP_BYTES + PREAMBLE_BYTES + ENVELOPE_BYTES + TRAILER_BYTES;

// The UDP length of a batch, less its entries.
const bit<16> BATCH_OVERHEAD_BYTES = UDP_BYTES + PREAMBLE_BYTES + BATCH_HEADER_BYTES;

// A slot of a worker's ring holds the longest request: 2^11 bytes.
const bit<8> RING_SLOT_SHIFT = 11;

#endif
