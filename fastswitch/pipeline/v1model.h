// The fixed part of v1model, as BMv2's simple_switch has it: what happens between the parser,
// ingress, egress and deparser of a generated Program.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "fastswitch/pipeline/bits.h"
#include "fastswitch/pipeline/externs.h"
#include "fastswitch/pipeline/hashes.h"
#include "fastswitch/pipeline/pipeline.h"
#include "fastswitch/pipeline/stacks.h"

namespace txtriage::fastswitch {

// The fields of standard_metadata that the switch supports.
struct StandardMetadata {
  uint64_t ingress_port;
  uint64_t egress_spec;
  uint64_t egress_port;
  uint64_t instance_type;
  uint64_t packet_length;
  uint64_t mcast_grp;
  uint64_t egress_rid;
  uint64_t checksum_error;
  uint64_t parser_error;
};

enum InstanceType : uint64_t { kNormal = 0, kCloned = 1, kRecirculated = 4, kReplicated = 5 };

// What every generated Packet has besides `meta`, `valid` and its headers.
struct PacketBase {
  StandardMetadata standard;
  View payload;  // What the parser has not taken.
  View end;
  uint64_t received_bytes;
  uint64_t egress_bytes;  // BMv2's packet_length in egress, which follows setValid and setInvalid.
  uint64_t truncated_bytes;
  uint64_t clone_session;
  uint64_t clone_field_list;
  uint64_t recirculate_field_list;
  bool cloning;

  size_t payload_bytes() const { return end - payload; }
};

template <typename Program>
class V1Model final : public Pipeline {
 public:
  V1Model() {
    tables_ = program_.tables();
    program_.list_counters(
        [this](const char* name, std::span<Count> cells) { counters_.push_back({name, cells}); });
  }

  void process(uint32_t port, Bytes frame, Frames& out) override {
    start(packet_, frame);
    packet_.standard.ingress_port = port;
    run_ingress(frame, out);
    if (!waiting_.frames.empty()) run_recirculations(out);
  }

 private:
  using Packet = typename Program::Packet;
  using Kept = typename Program::Kept;  // The values of a field list.

  struct Recirculations {
    Frames frames;
    std::vector<Kept> kept = std::vector<Kept>(kMaxWaitingRecirculations);
  };

  [[gnu::always_inline]] static void start(Packet& packet, Bytes frame) {
    packet.valid = {};
    packet.meta = {};
    packet.standard = {};
    packet.standard.packet_length = packet.received_bytes = packet.egress_bytes = frame.size();
    packet.payload = frame.data();
    packet.end = frame.data() + frame.size();
    packet.truncated_bytes = UINT64_MAX;
    packet.cloning = false;
  }

  [[gnu::noinline, gnu::hot]] void run_ingress(Bytes frame, Frames& out) {
    StandardMetadata& standard = packet_.standard;
    program_.parse(packet_);
    program_.ingress(packet_);
    if (packet_.cloning) run_clone(frame, out);
    if (standard.mcast_grp != 0) {
      standard.instance_type = kReplicated;
      replicate(packet_, replicas_of(multicast_groups_, standard.mcast_grp), out);
    } else if (standard.egress_spec != kDropPort) {
      standard.instance_type = kNormal;
      run_egress(packet_, static_cast<uint32_t>(standard.egress_spec), out);
    }
  }

  // A clone is the frame as it arrived, parsed again.
  [[gnu::noinline]] void run_clone(Bytes frame, Frames& out) {
    start(clone_, frame);
    clone_.standard.packet_length = 0;
    clone_.standard.ingress_port = packet_.standard.ingress_port;
    program_.parse(clone_);
    clone_.meta = {};
    clone_.standard = {};
    Program::restore(clone_, Program::keep(packet_, packet_.clone_field_list));
    clone_.standard.instance_type = kCloned;
    replicate(clone_, replicas_of(clone_sessions_, packet_.clone_session), out);
  }

  // Replicas take turns in one Packet. Between them, only what egress can change is put back.
  [[gnu::noinline, gnu::hot]] void replicate(Packet& __restrict packet,
                                             std::span<const Replica> replicas, Frames& out) {
    if (replicas.size() > 1) Program::copy_what_egress_writes(before_egress_, packet);
    for (const Replica& replica : replicas) {
      if (&replica != replicas.data()) Program::copy_what_egress_writes(packet, before_egress_);
      packet.standard.egress_rid = replica.instance;
      packet.truncated_bytes = UINT64_MAX;
      run_egress(packet, replica.port, out);
    }
  }

  [[gnu::always_inline]] void run_egress(Packet& packet, uint32_t port, Frames& out) {
    packet.standard.egress_port = port;
    packet.standard.egress_spec = 0;
    packet.standard.packet_length = packet.egress_bytes;
    packet.recirculate_field_list = 0;
    program_.egress(packet);
    if (packet.standard.egress_spec == kDropPort) return;
    const bool leaving = packet.recirculate_field_list == 0;
    const size_t bytes = deparse(packet, leaving ? out : waiting_.frames);
    if (leaving) {
      out.commit(port, std::min<uint64_t>(bytes, packet.truncated_bytes));
      return;
    }
    if (waiting_.frames.size() == kMaxWaitingRecirculations || bytes > kMaxRecirculatedBytes) {
      ++recirculation_drops_;
      return;
    }
    waiting_.kept[waiting_.frames.size()] = Program::keep(packet, packet.recirculate_field_list);
    waiting_.frames.commit(port, bytes);
  }

  // Writes the packet after the last of `frames`, and returns its length.
  [[gnu::always_inline]] size_t deparse(Packet& packet, Frames& frames) {
    const size_t payload_bytes = packet.payload_bytes();
    uint8_t* first = frames.reserve(Program::kMaxHeaderBytes + payload_bytes + kStoreSlackBytes);
    uint8_t* payload = program_.deparse(packet, first);
    if (payload_bytes != 0) std::memcpy(payload, packet.payload, payload_bytes);
    return payload + payload_bytes - first;
  }

  // Headers are views of the frames in `running_`, so new recirculations wait in the other list.
  [[gnu::noinline]] void run_recirculations(Frames& out) {
    size_t budget = kMaxRecirculations;
    while (!waiting_.frames.empty()) {
      std::swap(running_, waiting_);
      const size_t count = std::min(running_.frames.size(), budget);
      recirculation_drops_ += running_.frames.size() - count;
      budget -= count;
      for (size_t i = 0; i < count; ++i) {
        const Bytes frame = running_.frames[i].bytes;
        start(packet_, frame);
        Program::restore(packet_, running_.kept[i]);
        packet_.standard.instance_type = kRecirculated;
        packet_.standard.packet_length = frame.size();
        run_ingress(frame, out);
      }
      running_.frames.clear();
    }
  }

  Program program_;
  Packet packet_{};
  Packet clone_{};
  Packet before_egress_{};
  Recirculations running_;
  Recirculations waiting_;
};

}  // namespace txtriage::fastswitch
