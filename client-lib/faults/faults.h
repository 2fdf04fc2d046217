// What a network may do to a datagram.
#pragma once

#include <cstdint>

namespace txtriage {

/// Faults to inject. Shares are from 0 to 1, and apply to each datagram on its own.
struct Faults {
  double loss = 0;
  double duplication = 0;
  double delay = 0;  ///< A delayed datagram is overtaken by later ones.
  std::uint64_t max_delay_us = 100'000;

  bool any() const { return loss > 0 || duplication > 0 || delay > 0; }

  /// Throws std::invalid_argument if a value is out of range.
  void check() const;
};

struct FaultCounts {
  std::uint64_t lost = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t delayed = 0;
};

}  // namespace txtriage
