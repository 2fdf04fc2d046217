// Semantic RSS from the client's side, for networks with no programmable switch.
#pragma once

#include <vector>

#include "plumbing/address.h"
#include "plumbing/file_descriptor.h"
#include "wire/format.h"

namespace txtriage::client {

/// A socket for each worker on the port that is given for it, as `txtriage steer` computes them.
/// Throws std::invalid_argument unless there is one port for each.
std::vector<FileDescriptor> bind_source_ports(const std::vector<std::uint16_t>& ports,
                                              unsigned workers);

/// A socket for each worker whose datagrams arrive on that worker's core. It tries free ports until
/// the server reports one. `identity` names an open connection. Throws std::runtime_error.
std::vector<FileDescriptor> probe_source_ports(Address server, const wire::Notice& identity,
                                               unsigned workers);

}  // namespace txtriage::client
