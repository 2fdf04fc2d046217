// Hashing of 64-bit integers, for indexes and workloads.
#pragma once

#include <cstdint>

namespace txtriage {

/// A bijection in which every input bit affects every output bit: SplitMix64's finaliser.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace txtriage
