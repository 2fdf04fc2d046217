// One worker's unreliable connection to the switch, with its buffers and its ring.
#pragma once

#include <array>
#include <span>

#include "netsilo/transport/rdma/device.h"
#include "netsilo/transport/rdma/region.h"
#include "netsilo/transport/transport.h"

namespace txtriage::rdma {

/// One thread at a time may use it, but any may read `ring` and `device`.
class QueuePair {
 public:
  QueuePair(Device device, unsigned worker, Address switch_address, std::uint32_t ring_slots);

  /// Starts over under a new number, with nothing left of the old one but the ring.
  void reset();

  /// The kernel resolves the switch's MAC here. Without an answer to ARP this throws after about
  /// a second, and may be called again.
  void connect(std::uint8_t gid_index);

  std::uint32_t number() const { return queue_pair_->qp_num; }
  const Device& device() const { return device_; }
  const Region& ring() const { return ring_; }
  unsigned path_mtu_bytes() const { return device_.path_mtu_bytes(); }

  /// Anything but success means that only `reset` helps. A queue pair in error flushes the
  /// receives that it always holds, so `receive` finds out without the device's event queue.
  ibv_wc_status status() const { return status_; }

  /// Fills the start of `datagrams` with the SENDs that have arrived, and returns how many. They
  /// are valid until the next call.
  unsigned receive(std::span<Incoming> datagrams);

  /// Each must fit the path MTU. Returns how many could not be sent.
  unsigned send(std::span<const Outgoing> datagrams);

  /// After `arm`, the next SEND to arrive makes this readable, until `arm` is called again.
  int descriptor() const { return channel_->fd; }
  void arm();

 private:
  /// Nothing slows the switch down: a SEND that finds no buffer is lost.
  static constexpr unsigned kReceiveBuffers = 1024;
  static constexpr unsigned kSendBuffers = 4 * Transport::kBurst;

  void give_back(std::span<const ibv_wc> receives);
  void reclaim_sends();
  std::span<const ibv_wc> poll(ibv_cq* queue, std::span<ibv_wc> room);

  const Device device_;
  const unsigned worker_;
  const Address switch_address_;

  // The domain is the worker's own, so its key opens no other worker's ring.
  const Owned<ibv_pd> domain_;
  const Region ring_;
  const Region receive_buffers_;
  const Region send_buffers_;
  const Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> receives_;
  Owned<ibv_cq> sends_;
  Owned<ibv_qp> queue_pair_;

  ibv_wc_status status_ = IBV_WC_SUCCESS;
  std::uint64_t sends_posted_ = 0;
  std::uint64_t sends_done_ = 0;
  std::array<ibv_wc, Transport::kBurst> completions_{};
  std::span<const ibv_wc> lent_;  ///< The receives whose buffers the worker still reads.
};

}  // namespace txtriage::rdma
