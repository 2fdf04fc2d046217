// Finds the source ports that the server's NIC, or the kernel's RPS, steers to a worker's CPU.
#pragma once

#include <map>

#include "netsilo/server/worker.h"

namespace txtriage {

class SteeringProbes {
 public:
  /// For each port whose probe came back, whether it arrived on the worker's CPU.
  using Answers = std::map<std::uint16_t, bool>;

  /// Make it before the workers run, and destroy it after they stop.
  explicit SteeringProbes(std::span<Worker* const> workers);

  /// Any thread but a worker's may call it. It gives up once the switch stops answering.
  Answers run(Worker& worker, std::span<const std::uint16_t> source_ports);

 private:
  bool probe_burst(Worker& worker, std::span<const std::uint16_t> source_ports);

  std::mutex one_run_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::uint32_t token_ = 0;  ///< Tells this run's probes from late ones of an earlier run.
  Answers answers_;
};

}  // namespace txtriage
