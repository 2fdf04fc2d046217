// Where jobs wait while a worker is behind. It shares the worker's time equally among connections.
#pragma once

#include <list>
#include <queue>

#include "netsilo/server/round.h"

namespace txtriage {

/// Start-time fair queueing: the connection that has used the least of the worker's time goes
/// next. One that has used less than its share, a new one included, goes ahead of all the busy.
class FairQueue {
 public:
  /// A connection that was quiet may use up to `credit_ns` before it has to take turns.
  explicit FairQueue(std::uint64_t credit_ns) : credit_ns_(credit_ns), pace_ns_(credit_ns) {}

  std::size_t size() const { return size_; }

  /// Copies the job and its arguments. Until its connection has had a turn, it is expected to take
  /// at least `guess_ns`.
  void push(const Job& job, std::uint64_t now_ns, std::uint64_t guess_ns);

  /// Moves jobs into `jobs` until there are `limit`, or they are expected to take `allowed_ns`.
  /// Their arguments last until the next `take`, before which `charge` must be told which of them
  /// ran, and for how long.
  void take(unsigned limit, std::uint64_t allowed_ns, std::vector<Job>& jobs);
  void charge(std::uint64_t ns, std::span<const Job> ran);

  /// Removes the jobs that were pushed before then, and adds their tickets to `refused`.
  void refuse_older(std::uint64_t pushed_ns, std::vector<RefusedJob>& refused);

 private:
  struct Waiting {
    Job job;
    std::vector<std::byte> arguments;
    std::uint64_t pushed_ns;
  };

  struct Line {
    std::list<Waiting> jobs;
    std::uint64_t used_ns = 0;
    std::uint64_t job_ns = 0;  ///< What each of its jobs is expected to take.
    std::uint32_t connect_token = 0;
    bool listed = false;  ///< It is in `turns_` or in `served_`.
  };

  /// Of equals the newest is first, so that it need not wait for a flood that has just come.
  struct Turn {
    std::uint64_t used_ns;
    std::uint64_t countdown;
    std::uint16_t connection;

    auto operator<=>(const Turn&) const = default;
  };

  void list(std::uint16_t connection) {
    turns_.push({lines_[connection].used_ns, --countdown_, connection});
  }

  const std::uint64_t credit_ns_;
  std::uint64_t pace_ns_;  ///< What the busy connections have each used.
  std::uint64_t countdown_ = UINT64_MAX;
  std::size_t size_ = 0;
  std::vector<Line> lines_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<std::uint16_t> served_;
  std::list<Waiting> taken_;
};

}  // namespace txtriage
