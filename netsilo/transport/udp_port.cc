#include "netsilo/transport/udp_port.h"

#include <linux/filter.h>
#include <netinet/udp.h>

#include <bit>

#include "plumbing/udp_socket.h"

namespace txtriage {
namespace {

/// The kernel doubles it, which holds a full window of 4,096 clients even as single requests.
constexpr int kReceiveBufferBytes = 64 << 20;
constexpr int kSendBufferBytes = 16 << 20;

FileDescriptor worker_socket(Address address) {
  FileDescriptor udp = udp_socket(kReceiveBufferBytes, kSendBufferBytes);
  checked(set_option(udp, SOL_SOCKET, SO_TIMESTAMPNS, 1), "cannot ask for timestamps");
  // The switch cannot read IP fragments. This also spares the kernel choosing each packet's id.
  checked(set_option(udp, IPPROTO_IP, IP_MTU_DISCOVER, int{IP_PMTUDISC_DO}),
          "cannot forbid IP fragments");
  if (address.ip == INADDR_ANY) {
    checked(set_option(udp, IPPROTO_IP, IP_PKTINFO, 1), "cannot ask for datagrams' destinations");
  }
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

std::uint64_t age_ns(const timespec& stamp, const timespec& now) {
  const std::int64_t age =
      (now.tv_sec - stamp.tv_sec) * 1'000'000'000 + now.tv_nsec - stamp.tv_nsec;
  return age > 0 ? age : 0;
}

template <typename Value>
void add_control(msghdr& message, int level, int type, const Value& value) {
  wire::store(static_cast<std::byte*>(message.msg_control) + message.msg_controllen,
              cmsghdr{CMSG_LEN(sizeof value), level, type}, value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

/// A train is datagrams from one address to one other, all of a size but for a shorter last. It
/// crosses the stack as one packet, and is cut up at the device (UDP_SEGMENT).
std::size_t train_length(std::span<const Outgoing> datagrams) {
  constexpr std::size_t kMaxTrainBytes = 65507;
  const std::size_t size = datagrams[0].bytes.size();
  std::size_t length = 1;
  while (length < datagrams.size() && (length + 1) * size <= kMaxTrainBytes &&
         datagrams[length].peer.address == datagrams[0].peer.address &&
         datagrams[length].peer.way_back.asked_ip == datagrams[0].peer.way_back.asked_ip &&
         datagrams[length - 1].bytes.size() == size && datagrams[length].bytes.size() <= size) {
    ++length;
  }
  return length;
}

}  // namespace

UdpPort::UdpPort(Address address, unsigned cpu)
    : sockets_{worker_socket(address), worker_socket(address)} {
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
    const auto& [bytes, peer] = datagrams[next];
    destinations_[count] = socket_address(peer.address);
    msghdr& message = messages_[count].msg_hdr;
    message = {&destinations_[count],
               sizeof(sockaddr_in),
               &vectors_[next],
               length,
               controls_[count].data(),
               0,
               0};
    if (length > 1) {
      add_control(message, SOL_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(bytes.size()));
    }
    const auto source = std::bit_cast<in_addr>(peer.way_back.asked_ip);
    if (source.s_addr != INADDR_NONE) {
      add_control(message, IPPROTO_IP, IP_PKTINFO, in_pktinfo{0, source, {}});
    }
    next += length;
  }
  return count;
}

Incoming UdpPort::incoming(unsigned socket, const msghdr& message, wire::Bytes bytes,
                           const timespec& now) {
  const auto source = wire::load<sockaddr_in>(static_cast<const std::byte*>(message.msg_name));
  Incoming datagram{.bytes = message.msg_flags & MSG_TRUNC ? wire::Bytes{} : bytes,
                    .peer = {.address = {ntohl(source.sin_addr.s_addr), ntohs(source.sin_port)}},
                    .on_core = socket == kOnCore};
  for (std::size_t offset = 0; offset + sizeof(cmsghdr) <= message.msg_controllen;) {
    const std::byte* const control = static_cast<const std::byte*>(message.msg_control) + offset;
    const auto header = wire::load<cmsghdr>(control);
    if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_TIMESTAMPNS) {
      datagram.age_ns = age_ns(wire::load<timespec>(control + sizeof header), now);
    } else if (header.cmsg_level == IPPROTO_IP && header.cmsg_type == IP_PKTINFO) {
      const in_addr asked = wire::load<in_pktinfo>(control + sizeof header).ipi_spec_dst;
      datagram.peer.way_back.asked_ip = std::bit_cast<decltype(WayBack::asked_ip)>(asked);
    }
    offset += CMSG_ALIGN(header.cmsg_len);
  }
  return datagram;
}

}  // namespace txtriage
