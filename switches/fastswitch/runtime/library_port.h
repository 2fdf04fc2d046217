// A shared library as a port, through plumbing/memory_port.h.

#pragma once

#include <memory>
#include <string>

#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

// Throws std::runtime_error if the library cannot be loaded or refuses the configuration.
std::unique_ptr<Port> open_library_port(const std::string& path, const std::string& config);

}  // namespace txtriage::fastswitch
