#include "client-lib/sockets/udp.h"

#include <netdb.h>
#include <sys/socket.h>

#include <stdexcept>

namespace txtriage::client {

std::uint32_t resolve_host(const std::string& host) {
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
  FileDescriptor udp(
      checked(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "opening a socket"));
  // Only root may go past the machine's limits. Anyone else gets as much as they allow.
  constexpr int kBufferBytes = 8 << 20;
  for (const int option : {SO_RCVBUF, SO_SNDBUF, SO_RCVBUFFORCE, SO_SNDBUFFORCE}) {
    setsockopt(udp.get(), SOL_SOCKET, option, &kBufferBytes, sizeof kBufferBytes);
  }
  const sockaddr_in address = wire::socket_address({INADDR_ANY, port});
  checked(bind(udp.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "binding UDP port " + std::to_string(port));
  return udp;
}

}  // namespace txtriage::client
