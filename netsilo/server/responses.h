// Packs the results of batches into as few packets as the switch can split, and releases the
// batches.
#pragma once

#include <array>
#include <vector>

#include "netsilo/server/send_buffer.h"
#include "netsilo/server/server.h"

namespace txtriage {

class Responses {
 public:
  Responses(const Server& server, Transport& transport, SendBuffer& buffer);

  /// Returns false if the result has to travel alone.
  bool add(const wire::Result& result);

  /// Has the end of the round release this batch.
  void add_release(const wire::BatchHeader& batch, const Peer& peer);

  /// Packs the results, and releases the batches that were added.
  void end_round();

 private:
  using Item = std::array<std::byte, wire::stride_bytes(wire::SizeClass::kLarge)>;

  /// Results of one narrow class. Each is padded to the largest stride, so any packet can take it.
  struct Items {
    std::array<Item, 2 * wire::kMaxBatch> items;
    unsigned count = 0;
    unsigned packed = 0;
  };

  /// Wide results are too long to copy twice, so they go straight into their packet.
  struct WidePacket {
    SendBuffer::Draft draft;
    std::byte* start = nullptr;
    wire::Preamble preamble;
    wire::BatchHeader header;
    unsigned capacity = 0;
  };

  bool add_wide(const wire::Result& result);
  void pack_narrow();
  std::size_t encode_narrow(wire::SizeClass size, unsigned count, std::byte* out);
  void take_release(wire::Preamble& preamble, wire::BatchHeader& header);
  unsigned results_per_packet(wire::SizeClass size) const;

  const Server& server_;
  Transport& transport_;
  SendBuffer& buffer_;

  Peer switch_peer_;
  std::array<Items, 3> by_class_;
  WidePacket wide_;
  std::vector<wire::BatchHeader> releases_;
  std::size_t releases_due_ = 0;  ///< 0 until the round ends: a batch may still be running.
  std::size_t releases_packed_ = 0;
};

}  // namespace txtriage
