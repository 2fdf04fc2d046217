#include "netsilo/transport/udp_port.h"

#include <linux/filter.h>
#include <netinet/udp.h>

#include "plumbing/udp_socket.h"

namespace txtriage {
namespace {

/// The kernel doubles it, which holds a full window of 4,096 clients even as single requests.
constexpr int kReceiveBufferBytes = 64 << 20;
constexpr int kSendBufferBytes = 16 << 20;

FileDescriptor worker_socket() {
  FileDescriptor udp = udp_socket(kReceiveBufferBytes, kSendBufferBytes);
  checked(set_option(udp, SOL_SOCKET, SO_TIMESTAMPNS, 1), "cannot ask for timestamps");
  // The switch cannot read IP fragments. This also spares the kernel choosing each packet's id.
  checked(set_option(udp, IPPROTO_IP, IP_MTU_DISCOVER, int{IP_PMTUDISC_DO}),
          "cannot forbid IP fragments");
  return udp;
}

void choose_socket_by_cpu(const FileDescriptor& socket, unsigned cpu) {
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_CPU)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, cpu, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UdpPort::kOnCore),
      BPF_STMT(BPF_RET | BPF_K, 1 - UdpPort::kOnCore),
  };
  checked(set_option(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF,
                     sock_fprog{std::size(program), program}),
          "cannot sort datagrams by CPU");
}

std::uint64_t age_ns(const msghdr& message, const timespec& now) {
  if (message.msg_controllen < CMSG_LEN(sizeof(timespec))) return 0;
  const auto stamp =
      wire::load<timespec>(static_cast<const std::byte*>(message.msg_control) + CMSG_LEN(0));
  const std::int64_t age =
      (now.tv_sec - stamp.tv_sec) * 1'000'000'000 + now.tv_nsec - stamp.tv_nsec;
  return age > 0 ? age : 0;
}

/// A train is datagrams to one address, all of a size but for a shorter last. It crosses the stack
/// as one packet, and is cut up at the device (UDP_SEGMENT).
std::size_t train_length(std::span<const Outgoing> datagrams) {
  constexpr std::size_t kMaxTrainBytes = 65507;
  const std::size_t size = datagrams[0].bytes.size();
  std::size_t length = 1;
  while (length < datagrams.size() && (length + 1) * size <= kMaxTrainBytes &&
         datagrams[length].peer.address == datagrams[0].peer.address &&
         datagrams[length - 1].bytes.size() == size && datagrams[length].bytes.size() <= size) {
    ++length;
  }
  return length;
}

}  // namespace

UdpPort::UdpPort(Address address, unsigned cpu) : sockets_{worker_socket(), worker_socket()} {
  // The first binds before it allows sharing, so a second server on this port is refused.
  txtriage::bind_udp(sockets_[0], address);
  for (const FileDescriptor& udp : sockets_) {
    checked(set_option(udp, SOL_SOCKET, SO_REUSEPORT, 1), "cannot share a port");
  }
  txtriage::bind_udp(sockets_[1], address);
  choose_socket_by_cpu(sockets_[0], cpu);
}

unsigned UdpPort::send(std::span<const Outgoing> datagrams) {
  unsigned failed = 0;
  while (!datagrams.empty()) {
    const int sent = sendmmsg(socket(0), messages_.data(), prepare(datagrams), 0);
    for (int index = 0; index < sent; ++index) {
      datagrams = datagrams.subspan(messages_[index].msg_hdr.msg_iovlen);
    }
    if (sent > 0) continue;
    const std::size_t lost = messages_[0].msg_hdr.msg_iovlen;
    const bool addressable = datagrams.front().peer.address.port != 0;
    if (lost > 1 && addressable && (errno == EIO || errno == EINVAL)) {
      // Before Linux 6.11, only a device that offloads checksums takes trains.
      sends_trains_ = false;
      continue;
    }
    // One unreachable client must not cost the others their results.
    failed += lost;
    datagrams = datagrams.subspan(lost);
  }
  return failed;
}

/// Fills in a message for each train, and returns their number.
unsigned UdpPort::prepare(std::span<const Outgoing> datagrams) {
  for (std::size_t index = 0; const Outgoing& datagram : datagrams) {
    vectors_[index++] = {const_cast<std::byte*>(datagram.bytes.data()), datagram.bytes.size()};
  }
  unsigned count = 0;
  for (std::size_t next = 0; next < datagrams.size(); ++count) {
    const std::size_t length = sends_trains_ ? train_length(datagrams.subspan(next)) : 1;
    destinations_[count] = socket_address(datagrams[next].peer.address);
    msghdr& message = messages_[count].msg_hdr;
    message = {&destinations_[count], sizeof(sockaddr_in), &vectors_[next], length, nullptr, 0, 0};
    if (length > 1) {
      const auto segment_bytes = static_cast<std::uint16_t>(datagrams[next].bytes.size());
      wire::store(controls_[count].data(),
                  cmsghdr{CMSG_LEN(sizeof segment_bytes), SOL_UDP, UDP_SEGMENT}, segment_bytes);
      message.msg_control = controls_[count].data();
      message.msg_controllen = controls_[count].size();
    }
    next += length;
  }
  return count;
}

Incoming UdpPort::incoming(unsigned socket, const msghdr& message, wire::Bytes bytes,
                           const timespec& now) {
  const auto source = wire::load<sockaddr_in>(static_cast<const std::byte*>(message.msg_name));
  return {.bytes = message.msg_flags & MSG_TRUNC ? wire::Bytes{} : bytes,
          .peer = {{ntohl(source.sin_addr.s_addr), ntohs(source.sin_port)}},
          .on_core = socket == kOnCore,
          .age_ns = age_ns(message, now)};
}

}  // namespace txtriage
