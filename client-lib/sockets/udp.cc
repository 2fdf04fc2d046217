#include "client-lib/sockets/udp.h"

#include <netdb.h>

#include <charconv>
#include <sstream>
#include <stdexcept>

#include "plumbing/udp_socket.h"

namespace txtriage::client {

std::uint32_t resolve_host(const std::string& host) {
  if (host.find(':') != std::string::npos) {
    throw std::invalid_argument("the host must be a name or an IPv4 address, not '" + host +
                                "': a port is given apart from it");
  }
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    throw std::invalid_argument("'" + host + "' has no IPv4 address: " + gai_strerror(error));
  }
  const std::uint32_t ip = ntohl(reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr.s_addr);
  freeaddrinfo(found);
  return ip;
}

std::vector<Address> resolve_hosts(const std::string& hosts, std::uint16_t port) {
  if (hosts.find(',') == std::string::npos) return {{resolve_host(hosts), port}};
  std::vector<Address> addresses;
  std::istringstream list(hosts + ',');
  for (std::string host; std::getline(list, host, ',');) {
    const std::size_t colon = host.find(':');
    Address& address = addresses.emplace_back(Address{resolve_host(host.substr(0, colon)), port});
    if (colon == std::string::npos) continue;
    const char* const end = host.data() + host.size();
    const auto [rest, error] = std::from_chars(host.data() + colon + 1, end, address.port);
    if (error != std::errc() || rest != end || address.port == 0) {
      throw std::invalid_argument("'" + host + "' needs a port from 1 to 65535");
    }
  }
  return addresses;
}

FileDescriptor bind_udp(std::uint16_t port) {
  constexpr int kBufferBytes = 8 << 20;
  FileDescriptor udp = udp_socket(kBufferBytes, kBufferBytes);
  txtriage::bind_udp(udp, {INADDR_ANY, port});
  return udp;
}

}  // namespace txtriage::client
