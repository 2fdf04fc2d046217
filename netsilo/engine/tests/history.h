// Decides whether a recorded history is serializable. It knows nothing of the engine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace txtriage::engine {

/// The writes to a key are numbered from 1. Before the first it is absent.
struct Access {
  std::uint32_t key;
  std::uint32_t version;  ///< Unknown for a read that found the key absent.
  bool present;
};

struct Committed {
  std::uint64_t began;  ///< On a clock that all threads share.
  std::uint64_t ended;
  std::vector<Access> reads;
  std::vector<Access> writes;
};

/// Builds Adya's graph of write-write, write-read and read-write dependencies, and describes what
/// is wrong if it has a cycle or a read that no write explains.
std::optional<std::string> find_violation(const std::vector<Committed>& history);

}  // namespace txtriage::engine
