// What a workload gives the load generator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace txtriage {

struct GeneratedCall {
  std::uint8_t type = 0;
  std::uint8_t affinity = 0;
  std::uint16_t partition = 0;
  std::uint16_t argument_bytes = 0;
};

/// A seeded stream of calls. One thread uses it, for any number of clients.
class Generator {
 public:
  virtual ~Generator() = default;

  /// Writes the next call's arguments. `arguments` has room for the longest request.
  virtual GeneratedCall next(std::span<std::byte> arguments) = 0;
};

}  // namespace txtriage
