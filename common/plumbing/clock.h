// The real clock. Only the edges of client, server and switch may read it.
#pragma once

#include <cstdint>
#include <ctime>

namespace txtriage {

inline std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::uint64_t{1'000'000'000} * now.tv_sec + now.tv_nsec;
}

inline timespec to_timespec(std::uint64_t ns) {
  return {static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
}

}  // namespace txtriage
