// Ethernet, IPv4, UDP and ARP, for programs that have no kernel under them.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "plumbing/address.h"
#include "wire/bytes.h"

namespace txtriage::frame {

using Mac = std::array<std::uint8_t, 6>;

/// Reads six pairs of hexadecimal digits with colons. Throws std::invalid_argument.
Mac parse_mac(const std::string& text);

struct Host {
  Mac mac{};
  std::uint32_t ip = 0;
};

struct [[gnu::may_alias]] Ethernet {
  Mac destination;
  Mac source;
  wire::Big16 type;
};

struct [[gnu::may_alias]] Ipv4 {
  std::uint8_t version_and_words;
  std::uint8_t service;
  wire::Big16 bytes;
  wire::Big16 id;
  wire::Big16 fragment;
  std::uint8_t hops;
  std::uint8_t protocol;
  wire::Big16 checksum;
  wire::Big32 source;
  wire::Big32 destination;
};

struct [[gnu::may_alias]] Udp {
  wire::Big16 source;
  wire::Big16 destination;
  wire::Big16 bytes;
  wire::Big16 checksum;  // IPv4 allows none, which is 0.
};

inline constexpr std::uint16_t kTypeIpv4 = 0x0800;
inline constexpr std::size_t kHeaderBytes = sizeof(Ethernet) + sizeof(Ipv4) + sizeof(Udp);

/// Writes the kHeaderBytes that go before a payload.
inline void write_headers(const Host& from, std::uint16_t from_port, const Host& to,
                          std::uint16_t to_port, std::size_t payload_bytes, std::byte* out) {
  const auto udp_bytes = static_cast<std::uint16_t>(sizeof(Udp) + payload_bytes);
  const auto ip_bytes = static_cast<std::uint16_t>(sizeof(Ipv4) + udp_bytes);
  constexpr std::uint16_t kPlainIpv4 = 0x4500;
  constexpr std::uint16_t kDontFragment = 0x4000;
  constexpr std::uint16_t kHopsAndUdp = 64 << 8 | 17;
  std::uint32_t sum = kPlainIpv4 + kDontFragment + kHopsAndUdp + ip_bytes + (from.ip >> 16) +
                      (from.ip & 0xffff) + (to.ip >> 16) + (to.ip & 0xffff);
  sum = (sum >> 16) + (sum & 0xffff);
  sum += sum >> 16;
  // Field by field: GCC would build whole headers on the stack, and stall on reading them back.
  using wire::Big16, wire::Big32;
  out = wire::store(out, to.mac, from.mac, Big16(kTypeIpv4));
  out = wire::store(out, Big16(kPlainIpv4), Big16(ip_bytes), Big16(0), Big16(kDontFragment),
                    Big16(kHopsAndUdp), Big16(~sum), Big32(from.ip), Big32(to.ip));
  wire::store(out, Big16(from_port), Big16(to_port), Big16(udp_bytes), Big16(0));
}

struct Datagram {
  Address from;
  Address to;
  wire::Bytes payload;
};

/// Returns nothing unless the frame holds one whole UDP datagram. Checksums are not checked.
inline std::optional<Datagram> parse_udp(wire::Bytes frame) {
  if (frame.size() < kHeaderBytes) return std::nullopt;
  static_assert(alignof(Ethernet) == 1 && alignof(Ipv4) == 1 && alignof(Udp) == 1);
  const auto& ethernet = *reinterpret_cast<const Ethernet*>(frame.data());
  const auto& ip = *reinterpret_cast<const Ipv4*>(&ethernet + 1);
  const auto& udp = *reinterpret_cast<const Udp*>(&ip + 1);
  if (ethernet.type != kTypeIpv4 || ip.version_and_words != 0x45 || ip.protocol != 17 ||
      (ip.fragment & 0x3fff) != 0 || udp.bytes < sizeof udp ||
      udp.bytes - sizeof udp > frame.size() - kHeaderBytes) {
    return std::nullopt;
  }
  return Datagram{{ip.source, udp.source},
                  {ip.destination, udp.destination},
                  frame.subspan(kHeaderBytes, udp.bytes - sizeof udp)};
}

using ArpFrame = std::array<std::byte, 42>;

/// The reply, if the frame asks for the host's address.
std::optional<ArpFrame> answer_arp(wire::Bytes frame, const Host& host);

}  // namespace txtriage::frame
