// The fixed part of v1model, as BMv2's simple_switch has it: what happens between the parser,
// ingress, egress and deparser of a generated Program. What a Program says that it does not use is
// compiled out.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fastswitch/pipeline/bits.h"
#include "fastswitch/pipeline/externs.h"
#include "fastswitch/pipeline/hashes.h"
#include "fastswitch/pipeline/pipeline.h"
#include "fastswitch/pipeline/stacks.h"

namespace txtriage::fastswitch {

// The fields of standard_metadata that every packet has.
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

// Those that a Packet has, as `timing`, only if the program uses one of them. A packet waits from
// when its burst is taken up, and a port's queue is all that has yet to leave by it.
struct TimingMetadata {
  uint64_t ingress_global_timestamp;
  uint64_t egress_global_timestamp;
  uint64_t enq_timestamp;
  uint64_t deq_timedelta;
  uint64_t enq_qdepth;
  uint64_t deq_qdepth;
};

inline constexpr unsigned kTimestampBits = 48;
inline constexpr unsigned kQueueTimeBits = 32;
inline constexpr unsigned kQueueDepthBits = 19;

enum InstanceType : uint64_t {
  kNormal = 0,
  kCloned = 1,
  kClonedInEgress = 2,
  kRecirculated = 4,
  kReplicated = 5,
  kResubmitted = 6,
};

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
  uint32_t resubmit_field_list;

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

  std::span<Meter> meter(std::string_view name) override {
    std::span<Meter> found;
    program_.list_meters([&](const char* full_name, std::span<Meter> cells) {
      if (is_named(full_name, name)) found = cells;
    });
    if (found.empty()) throw std::invalid_argument("The program has no meter " + std::string(name));
    return found;
  }

  void set_surroundings(Surroundings surroundings) override {
    surroundings_ = std::move(surroundings);
  }

  size_t process_burst(uint32_t port, std::span<const Bytes> frames, Frames& out,
                       size_t enough) override {
    if constexpr (Program::kUsesClock) program_.burst_us = surroundings_.now_us();
    if constexpr (Program::kUsesQueueDepths) sent_in_burst_ = {};
    size_t done = 0;
    while (done < frames.size() && out.size() < enough) {
      const size_t count =
          parse_group(arrived_, frames.size() - done, [&](Packet& packet, size_t i) {
            start(packet, frames[done + i]);
            packet.standard.ingress_port = port;
            if constexpr (kHasTiming) {
              packet.timing.ingress_global_timestamp = program_.burst_us & ones(kTimestampBits);
            }
          });
      for (size_t i = 0; i < count; ++i) {
        if constexpr (Program::kClonesInEgress) egress_clones_left_ = kMaxRecirculations;
        run_ingress(arrived_[i], frames[done++], out);
        if (!waiting_.frames.empty()) run_recirculations(out);
      }
    }
    return done;
  }

 private:
  using Packet = typename Program::Packet;
  using Kept = typename Program::Kept;  // The values of a field list.

  // Packets are parsed a few at a time and then run, so that the cache misses of their tables' rows
  // overlap. Long ones make much output each, and a group's should fit the first-level cache.
  using Group = std::array<Packet, Program::kParserUsesState ? 1 : 8>;
  static constexpr size_t kGroupBytes = 1500;

  static constexpr bool kHasTiming = requires(Packet packet) { packet.timing; };

  struct Recirculations {
    Frames frames;  // Where a frame's port would be is its InstanceType.
    std::vector<Kept> kept = std::vector<Kept>(kMaxWaitingRecirculations);
  };

  [[gnu::always_inline]] static void clear_metadata(Packet& packet) {
    packet.meta = {};
    packet.standard = {};
    if constexpr (kHasTiming) packet.timing = {};
  }

  [[gnu::always_inline]] static void start(Packet& packet, Bytes frame) {
    packet.valid = {};
    clear_metadata(packet);
    packet.standard.packet_length = packet.received_bytes = packet.egress_bytes = frame.size();
    packet.payload = frame.data();
    packet.end = frame.data() + frame.size();
    packet.truncated_bytes = UINT64_MAX;
    packet.cloning = false;
    if constexpr (Program::kResubmits) packet.resubmit_field_list = 0;
  }

  // Has `begin` start some of `most` packets, parses them and returns their number.
  [[gnu::always_inline]] size_t parse_group(Group& group, size_t most, const auto& begin) {
    size_t count = 0;
    for (size_t bytes = 0; count < std::min(most, group.size()) && bytes < kGroupBytes; ++count) {
      begin(group[count], count);
      bytes += group[count].received_bytes;
      parse(group[count]);
    }
    return count;
  }

  [[gnu::noinline, gnu::hot]] void parse(Packet& __restrict packet) {
    program_.parse(packet);
    program_.prefetch(packet);
  }

  [[gnu::noinline, gnu::hot]] void run_ingress(Packet& __restrict packet, Bytes frame,
                                               Frames& out) {
    StandardMetadata& standard = packet.standard;
    program_.ingress(packet);
    if (packet.cloning) run_clone(packet, frame, out);
    if (Program::kResubmits && packet.resubmit_field_list != 0) {
      std::ranges::copy(frame, waiting_.frames.reserve(frame.size()));
      send_round(packet, kResubmitted, packet.resubmit_field_list, frame.size());
    } else if (standard.mcast_grp != 0) {
      standard.instance_type = kReplicated;
      replicate(packet, replicas_of(multicast_groups_, standard.mcast_grp), out);
    } else if (standard.egress_spec != kDropPort) {
      standard.instance_type = kNormal;
      run_egress(packet, static_cast<uint32_t>(standard.egress_spec), out);
    }
  }

  // A clone is the frame as it arrived, parsed again.
  [[gnu::noinline]] void run_clone(Packet& original, Bytes frame, Frames& out) {
    start(clone_, frame);
    clone_.standard.packet_length = 0;
    clone_.standard.ingress_port = original.standard.ingress_port;
    parse(clone_);
    clear_metadata(clone_);
    Program::restore(clone_, Program::keep(original, original.clone_field_list));
    clone_.standard.instance_type = kCloned;
    replicate(clone_, replicas_of(clone_sessions_, original.clone_session), out);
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
    if constexpr (Program::kClonesInEgress) packet.cloning = false;
    if constexpr (Program::kUsesEgressTimes) note_times(packet.timing);
    if constexpr (Program::kUsesQueueDepths) note_depths(packet.timing, port);
    program_.egress(packet);
    if constexpr (Program::kClonesInEgress) {
      if (packet.cloning) return send_with_clones(packet, port, out);
    }
    send(packet, port, out);
  }

  void note_times(TimingMetadata& timing) {
    const uint64_t now_us = surroundings_.now_us();
    timing.egress_global_timestamp = now_us & ones(kTimestampBits);
    timing.enq_timestamp = program_.burst_us & ones(kQueueTimeBits);
    timing.deq_timedelta = (now_us - program_.burst_us) & ones(kQueueTimeBits);
  }

  void note_depths(TimingMetadata& timing, uint32_t port) {
    const uint64_t frames = surroundings_.backlog(port) + sent_in_burst_[port];
    timing.enq_qdepth = timing.deq_qdepth = std::min(frames, ones(kQueueDepthBits));
  }

  // A clone has the headers that egress left. Its wide fields may be views into its original, so it
  // is finished before that Packet is used again. Clones of clones nest too deep for the stack.
  [[gnu::noinline]] void send_with_clones(Packet& original, uint32_t port, Frames& out) {
    const auto copies = std::make_unique_for_overwrite<std::array<Packet, 2>>();
    auto& [pattern, clone] = *copies;
    pattern = original;
    clear_metadata(pattern);
    Program::restore(pattern, Program::keep(original, original.clone_field_list));
    pattern.standard.instance_type = kClonedInEgress;
    pattern.truncated_bytes = UINT64_MAX;
    send(original, port, out);
    ++nested_egress_clones_;
    for (const Replica& replica : replicas_of(clone_sessions_, original.clone_session)) {
      if (egress_clones_left_ == 0 || nested_egress_clones_ > kMaxWaitingRecirculations) {
        ++recirculation_drops_;
        continue;
      }
      --egress_clones_left_;
      clone = pattern;
      clone.standard.egress_rid = replica.instance;
      run_egress(clone, replica.port, out);
    }
    --nested_egress_clones_;
  }

  [[gnu::always_inline]] void send(Packet& packet, uint32_t port, Frames& out) {
    if (packet.standard.egress_spec == kDropPort) return;
    const bool leaving = packet.recirculate_field_list == 0;
    const size_t bytes = deparse(packet, leaving ? out : waiting_.frames);
    if (leaving) {
      out.commit(port, std::min<uint64_t>(bytes, packet.truncated_bytes));
      if constexpr (Program::kUsesQueueDepths) ++sent_in_burst_[port];
      return;
    }
    send_round(packet, kRecirculated, packet.recirculate_field_list, bytes);
  }

  // Has the frame that was just written to `waiting_` go through the parser again.
  [[gnu::always_inline]] void send_round(Packet& packet, InstanceType type, uint64_t field_list,
                                         size_t bytes) {
    if (waiting_.frames.size() == kMaxWaitingRecirculations || bytes > kMaxRecirculatedBytes) {
      ++recirculation_drops_;
      return;
    }
    waiting_.kept[waiting_.frames.size()] = Program::keep(packet, field_list);
    waiting_.frames.commit(type, bytes);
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
      for (size_t done = 0; done < count;) done += run_recirculated_group(done, count - done, out);
      running_.frames.clear();
    }
  }

  [[gnu::always_inline]] size_t run_recirculated_group(size_t first, size_t most, Frames& out) {
    const size_t count = parse_group(recirculated_, most, [&](Packet& packet, size_t i) {
      const auto [type, frame] = running_.frames[first + i];
      start(packet, frame);
      Program::restore(packet, running_.kept[first + i]);
      packet.standard.instance_type = Program::kResubmits ? uint64_t{type} : kRecirculated;
      packet.standard.packet_length = frame.size();
    });
    for (size_t i = 0; i < count; ++i) {
      run_ingress(recirculated_[i], running_.frames[first + i].bytes, out);
    }
    return count;
  }

  Program program_;
  Group arrived_{};
  Group recirculated_{};
  Packet clone_{};
  Packet before_egress_{};
  Recirculations running_;
  Recirculations waiting_;
  Surroundings surroundings_;
  size_t egress_clones_left_ = 0;
  size_t nested_egress_clones_ = 0;
  std::array<uint32_t, kDropPort + 1> sent_in_burst_{};
};

}  // namespace txtriage::fastswitch
