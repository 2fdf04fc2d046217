// A Linux interface as a port.

#pragma once

#include <memory>
#include <string>

#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

// Throws std::system_error if there is no such interface, or without CAP_NET_RAW.
std::unique_ptr<Port> open_interface_port(const std::string& interface);

}  // namespace txtriage::fastswitch
