// A UDP endpoint.
#pragma once

#include <netinet/in.h>

#include <compare>
#include <cstdint>
#include <string>

namespace txtriage {

/// Both fields are in host byte order.
struct Address {
  std::uint32_t ip = 0;
  std::uint16_t port = 0;

  auto operator<=>(const Address&) const = default;
};

inline sockaddr_in socket_address(Address address) {
  return {AF_INET, htons(address.port), {htonl(address.ip)}, {}};
}

/// Reads a dotted IPv4 address. Throws std::invalid_argument, naming the text.
std::uint32_t parse_ip(const std::string& text);

std::string format_ip(std::uint32_t ip);

}  // namespace txtriage
