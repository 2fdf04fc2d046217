// Decides what a worker runs next when it is behind, or when its jobs are slow.
//
// A worker that keeps up runs its requests as they come, and none of this applies. One that does
// not reads all that has come, so that connection messages are answered at once, and then takes
// short rounds from a fair queue.
#pragma once

#include "netsilo/server/fair_queue.h"
#include "netsilo/server/options.h"

namespace txtriage {

class Scheduler {
 public:
  explicit Scheduler(const ServerOptions& options);

  /// How long a round may keep the worker from reading.
  std::uint64_t round_ns() const { return round_ns_; }

  /// Learns from the last round. Call it first in each.
  void round_took(std::uint64_t ns, std::span<const Job> ran);

  /// Whether the next round is the scheduler's, given the wait of the next unread datagram.
  bool in_charge(std::uint64_t waited_ns) const {
    return has_jobs() || limit_ < Round::kFull || waited_ns > max_wait_ns_ / 2;
  }

  bool has_jobs() const { return queue_.size() > 0; }

  /// Whether to read before the next round. A queue that is soon empty is left to empty, and the
  /// worker then takes requests as they come again.
  bool wants_more(std::uint64_t now_ns) const;
  void has_read(std::uint64_t now_ns) { read_ns_ = now_ns; }

  void add(std::span<const Job> jobs, std::uint64_t now_ns) {
    for (const Job& job : jobs) queue_.push(job, now_ns, job_ns_);
  }

  /// Chooses the round's jobs, and refuses those that have waited too long.
  void fill(Round& round, std::uint64_t now_ns);

 private:
  /// An engine that commits each round to disk takes as long for one job as for many.
  std::uint64_t allowed_ns() const { return std::max(round_ns_, 2 * lone_job_ns_); }

  const std::uint64_t max_wait_ns_;
  const std::uint64_t round_ns_;
  FairQueue queue_;

  unsigned limit_ = Round::kFull;  ///< Of a round's jobs.
  std::uint64_t job_ns_ = 0;       ///< The time that a job takes, recently at the most.
  std::uint64_t lone_job_ns_ = 0;  ///< The last round that had only one.
  std::uint64_t read_ns_ = 0;
  unsigned late_jobs_ = 0;
};

}  // namespace txtriage
