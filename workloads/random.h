// The random numbers of loaders and generators: fast, seeded in one step, the same everywhere.
#pragma once

#include <cstdint>

#include "netsilo/engine/scramble.h"

namespace txtriage {

/// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(scramble(seed)), count_(seed) {}

  std::uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15); }

  /// From 0 to `bound` - 1.
  std::uint32_t below(std::uint32_t bound) {
    return static_cast<std::uint32_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }

  /// Both ends included.
  std::uint32_t between(std::uint32_t low, std::uint32_t high) {
    return low + below(high - low + 1);
  }

  /// At least 0, and less than 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  bool percent(std::uint32_t chance) { return below(100) < chance; }

  /// Not random: the seed, and then one more each time. So it also counts up when each call is
  /// derived from a seed of its own.
  std::uint64_t count() { return count_++; }

 private:
  std::uint64_t state_;
  std::uint64_t count_;
};

}  // namespace txtriage
