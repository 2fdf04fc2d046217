// Puts a datagram into words, for traces.
#pragma once

#include <string>
#include <vector>

#include "wire/messages.h"

namespace txtriage::wire {

/// `call CONNECTION/SEQUENCE`, by which a request can be followed through client and server.
std::string name_of_call(std::uint16_t connection, std::uint32_t sequence);

/// A line for each request or result in the datagram, or one for any other message. It shows no
/// token, argument or result.
std::vector<std::string> describe(Bytes datagram);

}  // namespace txtriage::wire
