// The kernel's UDP sockets, as client and server open them.
#pragma once

#include <sys/socket.h>

#include "plumbing/address.h"
#include "plumbing/file_descriptor.h"

namespace txtriage {

/// It never blocks. Without CAP_NET_ADMIN, net.core.rmem_max and wmem_max cap its buffers.
FileDescriptor udp_socket(int receive_buffer_bytes, int send_buffer_bytes);

/// Throws with one line for the user.
void bind_udp(const FileDescriptor& socket, Address address);

/// Returns what setsockopt does.
template <typename Value>
int set_option(const FileDescriptor& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace txtriage
