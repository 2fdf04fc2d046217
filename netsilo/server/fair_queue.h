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

  /// Copies the job and its arguments.
  void push(const Job& job);

  /// Moves up to `limit` jobs into `jobs`. Their arguments last until the next `take`, before which
  /// `charge` must be told how long they ran.
  void take(unsigned limit, std::vector<Job>& jobs);
  void charge(std::uint64_t ns);

  /// Removes the jobs that arrived before then, and adds their tickets to `refused`.
  void refuse_older(std::uint64_t arrived_ns, std::vector<RefusedJob>& refused);

 private:
  struct Waiting {
    Job job;
    std::vector<std::byte> arguments;
  };

  struct Line {
    std::list<Waiting> jobs;
    std::uint64_t used_ns = 0;
    bool listed = false;  ///< It is in `turns_` or in `served_`.
  };

  using Turn =
      std::pair<std::uint64_t, std::uint16_t>;  ///< A line's `used_ns`, and its connection.

  const std::uint64_t credit_ns_;
  std::uint64_t pace_ns_;  ///< What the busy connections have each used.
  std::size_t size_ = 0;
  std::vector<Line> lines_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<std::uint16_t> served_;
  std::list<Waiting> taken_;
};

}  // namespace txtriage
