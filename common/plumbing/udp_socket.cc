#include "plumbing/udp_socket.h"

namespace txtriage {

FileDescriptor udp_socket(int receive_buffer_bytes, int send_buffer_bytes) {
  FileDescriptor udp(checked(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                             "cannot create a UDP socket"));
  if (set_option(udp, SOL_SOCKET, SO_RCVBUFFORCE, receive_buffer_bytes) < 0) {
    set_option(udp, SOL_SOCKET, SO_RCVBUF, receive_buffer_bytes);
  }
  if (set_option(udp, SOL_SOCKET, SO_SNDBUFFORCE, send_buffer_bytes) < 0) {
    set_option(udp, SOL_SOCKET, SO_SNDBUF, send_buffer_bytes);
  }
  return udp;
}

void bind_udp(const FileDescriptor& socket, Address address) {
  const sockaddr_in local = socket_address(address);
  const std::string failure =
      "cannot listen on " + format_ip(address.ip) + ":" + std::to_string(address.port);
  checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local), failure);
}

}  // namespace txtriage
