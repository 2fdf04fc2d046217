#include "netsilo/engine/failure_log.h"

#include "netsilo/database/reason.h"

namespace txtriage::engine {
namespace {

constexpr std::size_t kMaxLineBytes = 1000;

}  // namespace

void FailureLog::note(const std::string& procedure, wire::Failure cause, std::string_view what,
                      Clock::time_point now) {
  std::unique_lock lock(mutex_);
  Quiet& quiet = quiet_[{procedure, cause}];
  if (now < quiet.until) {
    ++quiet.unlogged;
    return;
  }
  const std::uint64_t unlogged = std::exchange(quiet, {now + kInterval}).unlogged;
  lock.unlock();

  std::string line(kMaxLineBytes, ' ');
  line.resize(write_line({"Procedure `", procedure, "` ", what}, line));
  if (unlogged > 0) line += " (and " + std::to_string(unlogged) + " more since its last line)";
  sink_(line);
}

}  // namespace txtriage::engine
