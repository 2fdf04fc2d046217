// Runs a port on a thread of its own, which leaves the packet thread only the pipeline to run.

#pragma once

#include <memory>

#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

// Frames keep their order, and a side that finds the other behind waits for it and drops nothing.
// Throws std::system_error if the thread cannot run on `cpu`.
std::unique_ptr<Port> on_own_thread(std::unique_ptr<Port> port, int cpu);

}  // namespace txtriage::fastswitch
