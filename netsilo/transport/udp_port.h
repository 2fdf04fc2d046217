// A worker's UDP port in the kernel's stack, which the socket and io_uring transports share.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <ctime>

#include "netsilo/transport/transport.h"
#include "plumbing/file_descriptor.h"

namespace txtriage {

/// Linux tells on which CPU a datagram arrived only for connected sockets. So the port has two
/// sockets, and a filter in the kernel gives the first those that arrived on the worker's CPU.
class UdpPort {
 public:
  static constexpr unsigned kOnCore = 0;
  static constexpr unsigned kSockets = 2;

  /// Room for a datagram's control messages: when the host received it, and on which address.
  static constexpr std::size_t kControlBytes =
      CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(in_pktinfo));

  UdpPort(Address address, unsigned cpu);

  int socket(unsigned index) const { return sockets_[index].get(); }

  /// As Transport::send.
  unsigned send(std::span<const Outgoing> datagrams);

  /// Makes a datagram of what recvmsg gave. `now` is CLOCK_REALTIME, as the kernel's stamps are.
  static Incoming incoming(unsigned socket, const msghdr& message, wire::Bytes bytes,
                           const timespec& now);

 private:
  /// Room for a train's segment size, and for the address to send from.
  using SendControl =
      std::array<std::byte, CMSG_SPACE(sizeof(std::uint16_t)) + CMSG_SPACE(sizeof(in_pktinfo))>;

  unsigned prepare(std::span<const Outgoing> datagrams);

  std::array<FileDescriptor, kSockets> sockets_;
  std::array<mmsghdr, Transport::kBurst> messages_{};
  std::array<iovec, Transport::kBurst> vectors_{};
  std::array<sockaddr_in, Transport::kBurst> destinations_{};
  std::array<SendControl, Transport::kBurst> controls_{};
  bool sends_trains_ = true;
};

}  // namespace txtriage
