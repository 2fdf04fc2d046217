#include "netsilo/server/fair_queue.h"

namespace txtriage {

void FairQueue::push(const Job& job) {
  const std::uint16_t connection = job.ticket.id.connection;
  if (connection >= lines_.size()) lines_.resize(connection + 1);
  Line& line = lines_[connection];
  Waiting& waiting =
      line.jobs.emplace_back(Waiting{job, {job.arguments.begin(), job.arguments.end()}});
  waiting.job.arguments = waiting.arguments;
  ++size_;
  if (std::exchange(line.listed, true)) return;
  line.used_ns = std::max(line.used_ns, pace_ns_ - credit_ns_);
  turns_.emplace(line.used_ns, connection);
}

void FairQueue::take(unsigned limit, std::vector<Job>& jobs) {
  taken_.clear();
  while (!turns_.empty() && taken_.size() < limit) {
    const auto [used_ns, connection] = turns_.top();
    // A round's time is charged equally to its jobs, so the quiet do not share one with the busy.
    const bool busy = used_ns >= pace_ns_;
    if (busy && !taken_.empty() && lines_[served_.front()].used_ns < pace_ns_) break;
    if (busy && taken_.empty()) pace_ns_ = used_ns;
    turns_.pop();
    Line& line = lines_[connection];
    line.listed = !line.jobs.empty();
    if (line.listed) served_.push_back(connection);
    while (!line.jobs.empty() && taken_.size() < limit) {
      taken_.splice(taken_.end(), line.jobs, line.jobs.begin());
    }
  }
  size_ -= taken_.size();
  for (const Waiting& waiting : taken_) jobs.push_back(waiting.job);
}

void FairQueue::charge(std::uint64_t ns) {
  if (served_.empty()) return;
  for (const Waiting& waiting : taken_) {
    lines_[waiting.job.ticket.id.connection].used_ns += ns / taken_.size() + 1;
  }
  for (const std::uint16_t connection : served_) {
    Line& line = lines_[connection];
    line.listed = !line.jobs.empty();
    if (line.listed) turns_.emplace(line.used_ns, connection);
  }
  served_.clear();
}

void FairQueue::refuse_older(std::uint64_t arrived_ns, std::vector<RefusedJob>& refused) {
  for (Line& line : lines_) {
    size_ -= line.jobs.remove_if([&](const Waiting& waiting) {
      const bool late = waiting.job.ticket.arrived_ns < arrived_ns;
      if (late) refused.push_back({waiting.job.ticket, wire::Status::kOverloaded});
      return late;
    });
  }
}

}  // namespace txtriage
