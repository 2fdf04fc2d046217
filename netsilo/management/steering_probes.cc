#include "netsilo/management/steering_probes.h"

#include <utility>

namespace txtriage {
namespace {

/// BMv2's egress queues hold 64 packets.
constexpr std::size_t kProbesInFlight = 32;
constexpr unsigned kProbeAttempts = 3;
constexpr std::chrono::milliseconds kProbeTimeout{300};

}  // namespace

SteeringProbes::SteeringProbes(std::span<Worker* const> workers) {
  for (Worker* worker : workers) {
    worker->on_probe([this](const wire::BatchHeader& probe, bool on_core) {
      const std::lock_guard lock(mutex_);
      if (probe.token == token_) answers_[probe.queue] = on_core;
      answered_.notify_one();
    });
  }
}

SteeringProbes::Answers SteeringProbes::run(Worker& worker,
                                            std::span<const std::uint16_t> source_ports) {
  const std::lock_guard running(one_run_);
  while (!source_ports.empty()) {
    const auto burst = source_ports.first(std::min(source_ports.size(), kProbesInFlight));
    if (!probe_burst(worker, burst)) break;
    source_ports = source_ports.subspan(burst.size());
  }
  const std::lock_guard lock(mutex_);
  ++token_;
  return std::exchange(answers_, {});
}

/// False if no probe came back.
bool SteeringProbes::probe_burst(Worker& worker, std::span<const std::uint16_t> source_ports) {
  std::vector missing(source_ports.begin(), source_ports.end());
  const auto all_answered = [&] {
    std::erase_if(missing, [&](std::uint16_t port) { return answers_.contains(port); });
    return missing.empty();
  };
  std::unique_lock lock(mutex_);
  for (unsigned attempt = 0; attempt < kProbeAttempts && !all_answered(); ++attempt) {
    worker.post([&worker, missing, token = token_] {
      for (const std::uint16_t port : missing) worker.send_probe(port, token);
    });
    answered_.wait_for(lock, kProbeTimeout, all_answered);
  }
  return missing.size() < source_ports.size();
}

}  // namespace txtriage
