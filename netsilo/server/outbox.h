// Sends each result back the way that its request came: alone, in a bundle or among responses.
#pragma once

#include "netsilo/server/responses.h"
#include "netsilo/server/round.h"
#include "wire/bundles.h"

namespace txtriage {

/// It copies what it is given.
class Outbox {
 public:
  Outbox(const Server& server, Transport& transport, WorkerStatistics& statistics)
      : buffer_(transport, statistics), responses_(server, transport, buffer_) {}

  /// Adds a datagram that `encode(std::byte*)` writes and gives the length of.
  template <typename Encode>
  void add(const Peer& peer, Encode encode) {
    buffer_.add(peer, encode);
  }

  void add_result(const wire::Result& result, const Ticket& ticket);

  void add_release(const wire::BatchHeader& batch, const Peer& peer) {
    responses_.add_release(batch, peer);
  }
  void end_round() { responses_.end_round(); }
  void send() { buffer_.send(); }

 private:
  struct OpenBundle {
    SendBuffer::Draft draft;
    wire::BundleWriter writer;
    std::uint16_t connection = 0;
    std::uint32_t connect_token = 0;
    Address address;
  };

  bool add_bundled(const wire::Result& result, const Ticket& ticket);

  SendBuffer buffer_;
  Responses responses_;
  OpenBundle bundle_;
};

}  // namespace txtriage
