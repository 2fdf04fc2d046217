// How much memory this process may use.
#pragma once

#include <cstddef>

namespace txtriage::engine {

/// The machine's memory, or the lowest limit of the process's control group and those above it.
/// That is how a container or a systemd unit is limited.
std::size_t available_memory_bytes();

}  // namespace txtriage::engine
