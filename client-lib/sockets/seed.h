// Real randomness, which only the edges of the client may use.
#pragma once

#include <cstdint>
#include <random>

namespace txtriage::client {

inline std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

}  // namespace txtriage::client
