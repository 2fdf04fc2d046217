// A stretch of network that loses, duplicates and delays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <utility>

#include "client-lib/faults/faults.h"

namespace txtriage::client {

/// The same seed and the same packets give the same faults. Undelayed packets keep their order.
template <typename Packet>
class FaultyLine {
 public:
  /// Like any router, the line drops what it has no room for.
  static constexpr std::size_t kCapacity = 1 << 16;

  explicit FaultyLine(std::uint64_t seed) : random_(seed) {}

  void reseed(std::uint64_t seed) { random_.seed(seed); }
  void set_faults(const Faults& faults) { faults_ = faults; }
  const FaultCounts& counts() const { return counts_; }

  /// Sends a packet that, without faults, comes out at `due_ns`.
  void put(Packet packet, std::uint64_t due_ns) {
    if (happens(faults_.loss) || travelling_.size() >= kCapacity) {
      ++counts_.lost;
      return;
    }
    if (happens(faults_.duplication)) {
      ++counts_.duplicated;
      travelling_.emplace(due_ns + delay_ns(), packet);
    }
    travelling_.emplace(due_ns + delay_ns(), std::move(packet));
  }

  std::optional<Packet> take(std::uint64_t now_ns) {
    if (next_ns() > now_ns) return std::nullopt;
    return std::move(travelling_.extract(travelling_.begin()).mapped());
  }

  /// Whether packets could as well go round it.
  bool idle() const { return !faults_.any() && travelling_.empty(); }

  /// When the next packet comes out.
  std::uint64_t next_ns() const {
    return travelling_.empty() ? std::numeric_limits<std::uint64_t>::max()
                               : travelling_.begin()->first;
  }

 private:
  bool happens(double share) { return static_cast<double>(random_() >> 11) * 0x1p-53 < share; }

  std::uint64_t delay_ns() {
    if (!happens(faults_.delay)) return 0;
    ++counts_.delayed;
    return random_() % (faults_.max_delay_us * 1000 + 1);
  }

  Faults faults_;
  FaultCounts counts_;
  std::mt19937_64 random_;
  std::multimap<std::uint64_t, Packet> travelling_;
};

}  // namespace txtriage::client
