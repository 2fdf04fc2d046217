#include "plumbing/address.h"

#include <arpa/inet.h>

#include <stdexcept>

namespace txtriage {

std::uint32_t parse_ip(const std::string& text) {
  in_addr address{};
  if (inet_pton(AF_INET, text.c_str(), &address) != 1) {
    throw std::invalid_argument("'" + text + "' is not an IPv4 address such as 10.0.0.1");
  }
  return ntohl(address.s_addr);
}

std::string format_ip(std::uint32_t ip) {
  const in_addr address{htonl(ip)};
  char text[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &address, text, sizeof text);
}

}  // namespace txtriage
