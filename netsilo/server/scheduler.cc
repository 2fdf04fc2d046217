#include "netsilo/server/scheduler.h"

namespace txtriage {
namespace {

constexpr std::uint64_t kRoundsPerWait = 16;

/// A refusal costs nearly as much as a job that is shorter than this. Refusing all the late ones
/// would then leave no time for work, so one in kLateJobsPerRefusal is, as a signal to slow down.
constexpr std::uint64_t kShortJobNs = 50'000;
constexpr unsigned kLateJobsPerRefusal = 16;

}  // namespace

Scheduler::Scheduler(const ServerOptions& options)
    : max_wait_ns_(options.max_wait_ms * 1'000'000ULL),
      round_ns_(max_wait_ns_ / kRoundsPerWait),
      queue_(round_ns_) {}

void Scheduler::round_took(std::uint64_t ns, std::span<const Job> ran) {
  queue_.charge(ns, ran);
  const std::size_t jobs = ran.size();
  if (jobs == 0) return;
  job_ns_ = std::max(ns / jobs, job_ns_ / 2);
  if (jobs == 1) lone_job_ns_ = ns;
  if (ns > allowed_ns()) {
    limit_ = std::clamp<std::uint64_t>(jobs * allowed_ns() / ns, 1, Round::kFull);
  } else if (ns <= allowed_ns() * 3 / 4) {
    limit_ = std::min(2 * limit_, Round::kFull);
  }
}

bool Scheduler::wants_more(std::uint64_t now_ns) const {
  if (!has_jobs()) return true;
  const bool lasts = limit_ < Round::kFull || queue_.size() * job_ns_ > max_wait_ns_ / 2;
  return lasts && now_ns - read_ns_ >= round_ns_;
}

void Scheduler::fill(Round& round, std::uint64_t now_ns) {
  const std::uint64_t late_ns = now_ns - std::min(now_ns, max_wait_ns_);
  // Only time in the queue counts here, or one client's long calls would make all others late.
  if (job_ns_ >= kShortJobNs) queue_.refuse_older(late_ns, round.refused);
  queue_.take(limit_, allowed_ns(), round.jobs);
  std::erase_if(round.jobs, [&](const Job& job) {
    if (job.ticket.arrived_ns >= late_ns || ++late_jobs_ % kLateJobsPerRefusal != 0) return false;
    round.refused.push_back({job.ticket, wire::Status::kOverloaded});
    return true;
  });
}

}  // namespace txtriage
