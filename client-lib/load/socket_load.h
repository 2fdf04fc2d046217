// Runs the load generator on the kernel's sockets.
#pragma once

#include <functional>

#include "client-lib/load/service.h"
#include "client-lib/sockets/socket_link.h"

namespace txtriage::client {

/// Adds the operation `faults`, listens, and drives the service on this thread until `ended`, which
/// is asked only now and then. Then it closes the connections. `link` must outlive `service`.
void serve_on_sockets(LoadService& service, SocketLink& link, const std::function<bool()>& ended);

}  // namespace txtriage::client
