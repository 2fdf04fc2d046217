// Ethernet, IPv4, UDP and ARP, for programs that have no kernel under them.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "wire/address.h"
#include "wire/format.h"

namespace txtriage::frame {

using Mac = std::array<std::uint8_t, 6>;

/// Reads six pairs of hexadecimal digits with colons. Throws std::invalid_argument.
Mac parse_mac(const std::string& text);

struct Host {
  Mac mac{};
  std::uint32_t ip = 0;
};

struct Ethernet {
  Mac destination;
  Mac source;
  wire::Big16 type;
};

struct Ipv4 {
  std::uint8_t version_and_words = 0x45;
  std::uint8_t service = 0;
  wire::Big16 bytes;
  wire::Big16 id{};
  wire::Big16 fragment = 0x4000;  // Don't fragment.
  std::uint8_t hops = 64;
  std::uint8_t protocol = 17;
  wire::Big16 checksum;
  wire::Big32 source;
  wire::Big32 destination;
};

struct Udp {
  wire::Big16 source;
  wire::Big16 destination;
  wire::Big16 bytes;
  wire::Big16 checksum{};  // IPv4 allows none.
};

inline constexpr std::uint16_t kTypeIpv4 = 0x0800;
inline constexpr std::size_t kHeaderBytes = sizeof(Ethernet) + sizeof(Ipv4) + sizeof(Udp);

/// Writes the kHeaderBytes that go before a payload.
inline void write_headers(const Host& from, std::uint16_t from_port, const Host& to,
                          std::uint16_t to_port, std::size_t payload_bytes, std::byte* out) {
  const auto udp_bytes = static_cast<std::uint16_t>(sizeof(Udp) + payload_bytes);
  const auto ip_bytes = static_cast<std::uint16_t>(sizeof(Ipv4) + udp_bytes);
  constexpr std::uint32_t kFixedWords = 0x4500 + 0x4000 + (64 << 8 | 17);
  std::uint32_t sum = kFixedWords + ip_bytes + (from.ip >> 16) + (from.ip & 0xffff) +
                      (to.ip >> 16) + (to.ip & 0xffff);
  sum = (sum >> 16) + (sum & 0xffff);
  sum += sum >> 16;
  wire::store(out, Ethernet{to.mac, from.mac, kTypeIpv4},
              Ipv4{.bytes = ip_bytes,
                   .checksum = static_cast<std::uint16_t>(~sum),
                   .source = from.ip,
                   .destination = to.ip},
              Udp{from_port, to_port, udp_bytes});
}

struct Datagram {
  wire::Address from;
  wire::Address to;
  wire::Bytes payload;
};

/// Returns nothing unless the frame holds one whole UDP datagram. Checksums are not checked.
inline std::optional<Datagram> parse_udp(wire::Bytes frame) {
  if (frame.size() < kHeaderBytes) return std::nullopt;
  const auto ip = wire::load<Ipv4>(frame.data() + sizeof(Ethernet));
  const auto udp = wire::load<Udp>(frame.data() + sizeof(Ethernet) + sizeof ip);
  if (wire::load<Ethernet>(frame.data()).type != kTypeIpv4 || ip.version_and_words != 0x45 ||
      ip.protocol != 17 || (ip.fragment & 0x3fff) != 0 || udp.bytes < sizeof udp ||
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
