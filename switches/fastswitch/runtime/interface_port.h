// A Linux interface as a port.

#pragma once

#include <memory>
#include <span>
#include <string>

#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

// Throws std::system_error if there is no such interface, or without CAP_NET_RAW.
// With `sender_cpus`, a thread on each of them shares in the sending.
std::unique_ptr<Port> open_interface_port(const std::string& interface,
                                          std::span<const int> sender_cpus);

}  // namespace txtriage::fastswitch
