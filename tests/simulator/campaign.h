// Many storms in a row, and a report of them.
#pragma once

#include "tests/simulator/storm.h"

namespace txtriage::simulator {

/// Runs `seeds` storms from `first.seed` on. It prints each broken promise as it is found, and then
/// what the storms covered. Throws FailedCheck if any seed failed.
void run_campaign(StormOptions first, std::uint64_t seeds);

}  // namespace txtriage::simulator
