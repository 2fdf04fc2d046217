// Gives each worker of a Database a thread on its CPU.
#pragma once

#include <thread>

#include "netsilo/server/database_worker.h"

namespace txtriage {

class WorkerThreads {
 public:
  /// Is told, on a worker's thread, why that worker cannot go on.
  using OnFailure = void (*)(const std::string& reason);

  WorkerThreads(std::span<const std::unique_ptr<DatabaseWorker>> workers,
                std::span<const unsigned> cpus, Database& database, OnFailure on_failure);

 private:
  std::vector<std::jthread> threads_;
};

}  // namespace txtriage
