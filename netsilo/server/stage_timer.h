// Times the stages of one request in each round, while the breakdown is switched on.
#pragma once

#include "netsilo/server/round.h"
#include "netsilo/server/server.h"

namespace txtriage {

class StageTimer {
 public:
  StageTimer(Server& server, unsigned worker)
      : server_(server), sums_(server.statistics[worker].breakdown) {}

  /// Returns the job to time, or null.
  const Job* choose(const Round& round) {
    if (round.jobs.empty() || !server_.settings.breakdown.load(std::memory_order_relaxed)) {
      return nullptr;
    }
    // Steps of the golden ratio spread the choice evenly over rounds of any size.
    position_ += 0x9e3779b9;
    return &round.jobs[std::uint64_t{position_} * round.jobs.size() >> 32];
  }

  void execution_starts() { started_ns_ = server_.now_ns(); }
  void execution_ends() { execution_ns_ = server_.now_ns() - started_ns_; }
  void sending_starts() { sending_ns_ = server_.now_ns(); }

  void sending_ends(const Round& round, const Job& job) {
    const std::uint64_t weight = round.jobs.size();
    sums_.kernel_receive_ns.add(weight * (round.read_ns - job.ticket.arrived_ns));
    sums_.waiting_ns.add(weight * (sending_ns_ - round.read_ns - execution_ns_));
    sums_.execution_ns.add(weight * execution_ns_);
    sums_.send_ns.add(weight * (server_.now_ns() - sending_ns_));
    sums_.requests.add(weight);
  }

 private:
  const Server& server_;
  Breakdown& sums_;
  std::uint32_t position_ = 0;
  std::uint64_t started_ns_ = 0;
  std::uint64_t execution_ns_ = 0;
  std::uint64_t sending_ns_ = 0;
};

}  // namespace txtriage
