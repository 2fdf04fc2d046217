// A transaction as a client asks for it, and how it can end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace txtriage {

struct Request {
  /// A request is one packet.
  static constexpr std::size_t kMaxArgumentBytes = 1400;

  std::uint8_t type = 0;  ///< The stored procedure.
  std::span<const std::byte> arguments{};
  std::uint16_t partition = 0;  ///< Decides which workers may get it.
  std::uint8_t affinity = 0;    ///< A policy can give each affinity a queue of its own.
  std::uint8_t priority = 0;    ///< Added to the policy's. Higher runs first in a batch.
};

/// Only kCommitted and kUnknown can have changed the database.
enum class Status : std::uint8_t {
  kCommitted,       ///< Ran exactly once.
  kRolledBack,      ///< The procedure chose to abort. It may still have a result.
  kConflict,        ///< Lost to a concurrent transaction.
  kBadCall,         ///< No such procedure, or arguments that it refuses.
  kOutOfResources,  ///< The database ran out of memory or disk.
  kOverloaded,      ///< The server turned it away until the client gave up.
  kUnknown,         ///< Ran once or not at all: the connection was lost, or the client gave up.
  kNotSent,         ///< The client found no connection or free slot before it gave up.
};

}  // namespace txtriage
