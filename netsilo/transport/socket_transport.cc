// The default transport: recvmmsg and sendmmsg.
#include "netsilo/transport/transports.h"
#include "netsilo/transport/udp_port.h"
#include "netsilo/transport/wakeable_transport.h"

namespace txtriage {
namespace {

class SocketTransport final : public WakeableTransport {
 public:
  SocketTransport(Address address, unsigned cpu) : port_(address, cpu) {
    for (unsigned index = 0; index < kBurst; ++index) prepare(index);
  }

  std::span<const Incoming> receive(unsigned limit, std::uint64_t timeout_ns) override {
    const auto readable = wait(std::array{port_.socket(0), port_.socket(1), watched_}, timeout_ns);
    unsigned count = 0;
    // The sockets take turns at going first, so that a busy one cannot starve the other.
    first_socket_ ^= 1;
    for (const unsigned socket : {first_socket_, first_socket_ ^ 1}) {
      if (readable[socket] && count < limit) count += read(socket, count, limit - count);
    }
    return std::span(received_).first(count);
  }

  unsigned send(std::span<const Outgoing> datagrams) override { return port_.send(datagrams); }
  void end_waits_on(int descriptor) override { watched_ = descriptor; }

 private:
  struct alignas(64) Buffer {
    iovec vector;
    sockaddr_in source;
    std::array<std::byte, UdpPort::kControlBytes> control;
    std::array<std::byte, wire::kMaxDatagramBytes> bytes;
  };

  void prepare(unsigned index) {
    Buffer& buffer = buffers_[index];
    buffer.vector = {buffer.bytes.data(), buffer.bytes.size()};
    messages_[index].msg_hdr = {&buffer.source,
                                sizeof buffer.source,
                                &buffer.vector,
                                1,
                                buffer.control.data(),
                                buffer.control.size(),
                                0};
  }

  unsigned read(unsigned socket, unsigned first, unsigned limit) {
    const int count = recvmmsg(port_.socket(socket), &messages_[first], limit, 0, nullptr);
    if (count <= 0) return 0;
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    for (unsigned index = first; index < first + count; ++index) {
      const mmsghdr& message = messages_[index];
      received_[index] = UdpPort::incoming(socket, message.msg_hdr,
                                           {buffers_[index].bytes.data(), message.msg_len}, now);
      prepare(index);
    }
    return count;
  }

  UdpPort port_;
  unsigned first_socket_ = 0;
  int watched_ = -1;
  std::array<mmsghdr, kBurst> messages_{};
  std::array<Incoming, kBurst> received_;
  std::array<Buffer, kBurst> buffers_{};
};

}  // namespace

Transports open_socket_transports(const TransportOptions& options) {
  return open_for_each_worker<SocketTransport>(options);
}

}  // namespace txtriage
