// Gathers what a worker sends, and packs batched results into as few packets as it can.
#pragma once

#include <array>
#include <vector>

#include "netsilo/server/server.h"
#include "netsilo/transport/transport.h"

namespace txtriage {

/// It copies what it is given. When it is full it sends, but only before taking the next datagram.
class Outbox {
 public:
  Outbox(const Server& server, Transport& transport, WorkerStatistics& statistics);

  /// Adds a datagram that `encode(std::byte*)` writes and gives the length of.
  template <typename Encode>
  void add(Peer peer, Encode encode) {
    if (datagrams_.size() == Transport::kBurst) send();
    const std::size_t bytes = encode(buffer_.data() + buffer_used_);
    datagrams_.push_back({{buffer_.data() + buffer_used_, bytes}, peer});
    buffer_used_ += bytes;
  }

  /// A result that came in a batch returns in one, if the switch can split its size class.
  void add_result(const wire::Result& result, Peer peer, bool batched);

  /// Has the end of the round release this batch.
  void add_release(const wire::BatchHeader& batch, Peer peer);

  /// Packs the results, and releases the batches that were added.
  void end_round();

  void send();

 private:
  using Item = std::array<std::byte, wire::stride_bytes(wire::SizeClass::kLarge)>;

  /// Results of one size class. Each is padded to the largest stride, so any packet can take it.
  struct Items {
    std::array<Item, 3 * wire::kMaxBatch> items;
    unsigned count = 0;
    unsigned packed = 0;
  };

  void pack_results();
  std::size_t encode_responses(wire::SizeClass size, unsigned count, std::byte* out);
  unsigned results_per_packet(wire::SizeClass size) const;

  const Server& server_;
  Transport& transport_;
  WorkerStatistics& statistics_;

  Peer switch_peer_;
  std::array<Items, 3> by_class_;
  std::vector<wire::BatchHeader> releases_;
  std::size_t releases_due_ = 0;  ///< 0 until the round ends: a batch may still be running.
  std::size_t releases_packed_ = 0;

  std::vector<std::byte> buffer_;
  std::size_t buffer_used_ = 0;
  std::vector<Outgoing> datagrams_;
};

}  // namespace txtriage
