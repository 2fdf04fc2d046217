// RoCEv2 to and from the switch, beside UDP for everything else (docs/rdma.md).
#include <stdexcept>

#include "netsilo/transport/rdma/connector.h"
#include "netsilo/transport/transports.h"

namespace txtriage {
namespace {

/// Asking the sockets costs a system call, so a busy queue pair gives them one turn in so many.
constexpr unsigned kRoundsPerUdpTurn = 16;

/// Each worker opens the device itself, and so gets its own copy of the device's events.
class RdmaTransport final : public Transport {
 public:
  RdmaTransport(std::unique_ptr<Transport> udp, unsigned worker, const TransportOptions& options)
      : udp_(std::move(udp)),
        queue_pair_(rdma::open_device(options.listen.ip, options.mtu), worker,
                    *options.switch_address, options.ring_slots),
        connector_(queue_pair_, worker, [this] { wake(); }) {}

  std::span<const Incoming> receive(unsigned limit, std::uint64_t timeout_ns) override {
    if (++rounds_ % kRoundsPerUdpTurn == 0) {
      if (const auto datagrams = udp_->receive(limit, 0); !datagrams.empty()) return datagrams;
      timeout_ns = 0;  // That may have taken a wake, which was to end this wait.
    }
    if (const auto sends = take_sends(limit); !sends.empty()) return sends;
    if (timeout_ns != 0 && !armed_ && connected()) {
      queue_pair_.arm();
      armed_ = true;
      // A SEND that came before the arming raises no event.
      if (const auto sends = take_sends(limit); !sends.empty()) return sends;
    }
    udp_->end_waits_on(armed_ ? queue_pair_.descriptor() : -1);
    const auto datagrams = udp_->receive(limit, timeout_ns);
    if (!datagrams.empty()) return datagrams;
    armed_ = false;  // The event may be what ended the wait.
    return take_sends(limit);
  }

  unsigned send(std::span<const Outgoing> datagrams) override {
    const std::size_t most_bytes = connected() ? queue_pair_.path_mtu_bytes() : 0;
    unsigned sends = 0;
    unsigned others = 0;
    for (const Outgoing& datagram : datagrams) {
      const bool fits = datagram.peer.rdma && datagram.bytes.size() <= most_bytes;
      (fits ? by_rdma_[sends++] : by_udp_[others++]) = datagram;
    }
    return (sends == 0 ? 0 : queue_pair_.send(std::span(by_rdma_).first(sends))) +
           (others == 0 ? 0 : udp_->send(std::span(by_udp_).first(others)));
  }

  void wake() override { udp_->wake(); }
  void wake_on(int eventfd) override { udp_->wake_on(eventfd); }

  std::optional<Ring> ring() const override {
    const rdma::Region& ring = queue_pair_.ring();
    return Ring{.queue_pair = connector_.number(),
                .remote_key = ring.remote_key(),
                .address = reinterpret_cast<std::uintptr_t>(ring.slot(0)),
                .slots = ring.slots(),
                .path_mtu = queue_pair_.path_mtu_bytes(),
                .memory = ring.slot(0)};
  }

 private:
  bool connected() const { return connector_.number() != 0; }

  /// A failed queue pair is handed over only once the worker holds none of its buffers.
  std::span<const Incoming> take_sends(unsigned limit) {
    if (!connected()) return {};
    const unsigned count = queue_pair_.receive(std::span(received_).first(limit));
    const bool failed = queue_pair_.status() != IBV_WC_SUCCESS || connector_.wants_it_back();
    if (count != 0 || failed) armed_ = false;
    if (count == 0 && failed) connector_.repair();
    return std::span(received_).first(count);
  }

  const std::unique_ptr<Transport> udp_;
  rdma::QueuePair queue_pair_;
  unsigned rounds_ = 0;
  bool armed_ = false;
  std::array<Incoming, kBurst> received_;
  std::array<Outgoing, kBurst> by_rdma_{};
  std::array<Outgoing, kBurst> by_udp_{};
  rdma::Connector connector_;
};

}  // namespace

Transports open_rdma_transports(const TransportOptions& options) {
  if (!options.switch_address) {
    throw std::invalid_argument("--transport rdma needs --switch: only the switch speaks RoCE");
  }
  rdma::open_device(options.listen.ip, options.mtu);  // Its refusal says more than that of a port.
  Transports transports = open_socket_transports(options);
  for (unsigned worker = 0; worker < transports.size(); ++worker) {
    transports[worker] =
        std::make_unique<RdmaTransport>(std::move(transports[worker]), worker, options);
  }
  return transports;
}

}  // namespace txtriage
