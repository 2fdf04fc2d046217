// The real clock and real randomness, which only the edges of the client may use.
#pragma once

#include <cstdint>
#include <ctime>
#include <random>

namespace txtriage::client {

inline std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::uint64_t{1'000'000'000} * now.tv_sec + now.tv_nsec;
}

inline timespec to_timespec(std::uint64_t ns) {
  return {static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
}

inline std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

}  // namespace txtriage::client
