// A compiled P4 program with its tables, registers, counters, meters and replication groups.
//
// It has no threads, ports or clock of its own, so the same inputs always give the same outputs.
// One thread may use it at a time. Names are those of the P4Info, in full or by their end. A change
// that does not suit the program throws std::invalid_argument.
//
//   auto pipeline = make_pipeline();
//   pipeline->table("forwarding").write({{mac}}, {"forward", {2}});
//   Frames out;
//   pipeline->process(1, frame, out);

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fastswitch/pipeline/frames.h"
#include "fastswitch/pipeline/metering.h"
#include "fastswitch/pipeline/table.h"

namespace txtriage::fastswitch {

// v1model's ports have 9 bits, and the last one drops.
inline constexpr uint32_t kDropPort = 511;

// A program that keeps a packet going round must not stop the switch. One frame may cause this
// many recirculations, of which this many may wait at once (as in BMv2), each up to this long.
// Resubmissions count as recirculations. Egress clones have the first two limits to themselves.
inline constexpr size_t kMaxRecirculations = 16384;
inline constexpr size_t kMaxWaitingRecirculations = 1024;
inline constexpr size_t kMaxRecirculatedBytes = 65535;

struct Replica {
  uint32_t port;
  uint32_t instance;
};

// What a program can learn of the world outside it. Only one that needs to know asks.
struct Surroundings {
  // For timestamps and meters.
  std::function<uint64_t()> now_us = [] { return 0; };

  // For queue depths: the frames of earlier bursts that have yet to leave by a port.
  std::function<size_t(uint32_t port)> backlog = [](uint32_t /*port*/) { return 0; };
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // Runs a frame and all its clones, replicas and recirculations, and appends what leaves to `out`.
  void process(uint32_t port, Bytes frame, Frames& out) { process_burst(port, {&frame, 1}, out); }

  // The same for each frame in turn, but faster. It stops soon after `out` holds `enough` frames,
  // and returns how many it has run.
  virtual size_t process_burst(uint32_t port, std::span<const Bytes> frames, Frames& out,
                               size_t enough = SIZE_MAX) = 0;

  Table& table(std::string_view name);
  std::span<Count> counter(std::string_view name);
  virtual std::span<Meter> meter(std::string_view name) = 0;

  virtual void set_surroundings(Surroundings surroundings) = 0;

  // Ids have 16 bits. No replicas is the same as no group or session.
  void set_multicast_group(uint32_t id, std::vector<Replica> replicas);
  void set_clone_session(uint32_t id, std::vector<Replica> replicas);

  // Packets that were dropped at one of the limits above.
  uint64_t recirculation_drops() const { return recirculation_drops_; }

 protected:
  using Groups = std::vector<std::vector<Replica>>;

  struct NamedCounter {
    std::string name;
    std::span<Count> cells;
  };

  static std::span<const Replica> replicas_of(const Groups& groups, uint64_t id) {
    return id < groups.size() ? groups[id] : std::span<const Replica>();
  }

  std::vector<Table*> tables_;
  std::vector<NamedCounter> counters_;
  Groups multicast_groups_;
  Groups clone_sessions_;
  uint64_t recirculation_drops_ = 0;
};

// The generated code defines these two.
std::unique_ptr<Pipeline> make_pipeline();

// The SHA-256, in hexadecimal, of the JSON that it was translated from.
const char* program_digest();

}  // namespace txtriage::fastswitch

// The same as make_pipeline(), for a program that is loaded as a shared library.
extern "C" [[gnu::visibility("default")]] txtriage::fastswitch::Pipeline* txtriage_new_pipeline();
