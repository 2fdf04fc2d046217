// The `local` rung: the workers run generated calls on the served database, with no network.
#pragma once

#include <stop_token>

#include "netsilo/server/database_worker.h"
#include "workloads/workload.h"

namespace txtriage {

struct LocalRun {
  double seconds = 0;  ///< Of running. Generating the calls takes more, and is not counted.
  std::uint64_t aborts = 0;
  std::vector<std::uint64_t> by_type;
};

/// The workers serve no client until it returns.
LocalRun run_local(std::span<const std::unique_ptr<DatabaseWorker>> workers,
                   const Workload& workload, double seconds, std::uint64_t seed,
                   const std::stop_token& stop);

}  // namespace txtriage
