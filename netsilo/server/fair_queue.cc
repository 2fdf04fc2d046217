#include "netsilo/server/fair_queue.h"

#include <algorithm>
#include <utility>

namespace txtriage {

void FairQueue::push(const Job& job, std::uint64_t now_ns, std::uint64_t guess_ns) {
  const wire::RequestId& id = job.ticket.id;
  if (id.connection >= lines_.size()) lines_.resize(id.connection + 1);
  Line& line = lines_[id.connection];
  Waiting& waiting =
      line.jobs.emplace_back(Waiting{job, {job.arguments.begin(), job.arguments.end()}, now_ns});
  waiting.job.arguments = waiting.arguments;
  ++size_;
  if (std::exchange(line.listed, true)) return;
  if (std::exchange(line.connect_token, id.connect_token) != id.connect_token) {
    line.used_ns = line.job_ns = 0;
  }
  line.used_ns = std::max(line.used_ns, pace_ns_ - credit_ns_);
  line.job_ns = std::max({line.job_ns, guess_ns, std::uint64_t{1}});
  list(id.connection);
}

void FairQueue::take(unsigned limit, std::uint64_t allowed_ns, std::vector<Job>& jobs) {
  taken_.clear();
  std::uint64_t expected_ns = 0;
  const auto has_room = [&] { return taken_.size() < limit && expected_ns < allowed_ns; };
  while (!turns_.empty() && has_room()) {
    const Turn turn = turns_.top();
    // Results leave when their round ends, so the quiet do not share one with the busy.
    const bool busy = turn.used_ns >= pace_ns_;
    if (busy && !taken_.empty() && lines_[served_.front()].used_ns < pace_ns_) break;
    if (busy && taken_.empty()) pace_ns_ = turn.used_ns;
    turns_.pop();
    Line& line = lines_[turn.connection];
    line.listed = !line.jobs.empty();
    if (line.listed) served_.push_back(turn.connection);
    for (; !line.jobs.empty() && has_room(); expected_ns += line.job_ns) {
      taken_.splice(taken_.end(), line.jobs, line.jobs.begin());
    }
  }
  size_ -= taken_.size();
  for (const Waiting& waiting : taken_) jobs.push_back(waiting.job);
}

/// Only the whole round is timed, so its jobs share that time as they were expected to.
void FairQueue::charge(std::uint64_t ns, std::span<const Job> ran) {
  if (served_.empty()) return;
  std::uint64_t expected_ns = 0;
  for (const Job& job : ran) expected_ns += lines_[job.ticket.id.connection].job_ns;
  const double ratio = ran.empty() ? 1 : static_cast<double>(ns) / expected_ns;
  const auto share_ns = [&](const Line& line) {
    return static_cast<std::uint64_t>(std::min<double>(line.job_ns * ratio, ns)) + 1;
  };
  for (const Job& job : ran) {
    Line& line = lines_[job.ticket.id.connection];
    line.used_ns += share_ns(line);
  }
  for (const std::uint16_t connection : served_) {
    Line& line = lines_[connection];
    line.job_ns = share_ns(line);
    line.listed = !line.jobs.empty();
    if (line.listed) list(connection);
  }
  served_.clear();
}

void FairQueue::refuse_older(std::uint64_t pushed_ns, std::vector<RefusedJob>& refused) {
  for (Line& line : lines_) {
    size_ -= line.jobs.remove_if([&](const Waiting& waiting) {
      const bool late = waiting.pushed_ns < pushed_ns;
      if (late) refused.push_back({waiting.job.ticket, wire::Status::kOverloaded});
      return late;
    });
  }
}

}  // namespace txtriage
