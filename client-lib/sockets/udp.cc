#include "client-lib/sockets/udp.h"

#include <netdb.h>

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

FileDescriptor bind_udp(std::uint16_t port) {
  constexpr int kBufferBytes = 8 << 20;
  FileDescriptor udp = udp_socket(kBufferBytes, kBufferBytes);
  txtriage::bind_udp(udp, {INADDR_ANY, port});
  return udp;
}

}  // namespace txtriage::client
