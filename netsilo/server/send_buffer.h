// The datagrams that a worker is about to send.
#pragma once

#include <vector>

#include "netsilo/server/statistics.h"
#include "netsilo/transport/transport.h"

namespace txtriage {

/// When it is full it sends, but only before taking the next datagram.
class SendBuffer {
 public:
  /// Names a datagram that may still grow.
  struct Draft {
    std::uint64_t number = 0;
  };

  SendBuffer(Transport& transport, WorkerStatistics& statistics);

  /// Adds a datagram that `encode(std::byte*)` writes and gives the length of.
  template <typename Encode>
  Draft add(const Peer& peer, Encode encode) {
    if (datagrams_.size() == Transport::kBurst) send();
    const std::size_t bytes = encode(bytes_.data() + used_);
    datagrams_.push_back({{bytes_.data() + used_, bytes}, peer});
    used_ += bytes;
    return {++newest_};
  }

  /// Only the last datagram can grow, and only until it is sent.
  bool is_open(Draft draft) const { return draft.number == newest_; }

  /// Gives the last datagram a new length, of at most wire::kMaxDatagramBytes.
  void resize_last(std::size_t bytes) {
    wire::Bytes& last = datagrams_.back().bytes;
    used_ += bytes - last.size();
    last = {last.data(), bytes};
  }

  void send();

 private:
  Transport& transport_;
  WorkerStatistics& statistics_;
  std::vector<std::byte> bytes_;
  std::size_t used_ = 0;
  std::vector<Outgoing> datagrams_;
  std::uint64_t newest_ = 1;
};

}  // namespace txtriage
