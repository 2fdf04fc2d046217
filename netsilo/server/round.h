// The requests that a worker has claimed together, and must now answer.
#pragma once

#include <vector>

#include "netsilo/transport/transport.h"
#include "wire/messages.h"

namespace txtriage {

enum class Way : std::uint8_t { kAlone, kBundled, kBatched };

/// What it takes to answer a request. It outlives its round.
struct Ticket {
  wire::RequestId id;
  Peer peer;
  Way way = Way::kAlone;
  std::uint8_t type = 0;
  /// Bounds a datagram in answer: as its bundle says, or for a stranger, by what it sent itself.
  std::uint16_t room_bytes = 0;
  std::uint64_t arrived_ns = 0;
};

struct Job {
  Ticket ticket;
  wire::Bytes arguments;  ///< Valid until the next round.
  std::uint8_t type = 0;

  /// Reordering in the server sorts by this: priority, then type, partition and affinity.
  std::uint64_t rank = 0;
};

/// A request that must not run. Its refusal is as final as a result, and is kept like one.
struct RefusedJob {
  Ticket ticket;
  wire::Status status;
  wire::Bytes reason{};  ///< Valid until the next round.
};

struct Round {
  /// A round ends with the datagram that brings it to this many requests, or half as many in
  /// batches. That is enough to prefetch across, and early releases keep the queues moving.
  static constexpr unsigned kFull = 64;
  static constexpr unsigned kMaxRequests = kFull + std::max(wire::kMaxBatch, wire::kMaxBundle);

  std::vector<Job> jobs;
  std::vector<RefusedJob> refused;
  std::uint64_t read_ns = 0;  ///< When the worker took its datagrams from the transport.
};

}  // namespace txtriage
