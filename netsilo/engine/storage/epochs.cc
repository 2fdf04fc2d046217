#include "netsilo/engine/storage/epochs.h"

#include <algorithm>
#include <ctime>

namespace txtriage::engine {

Epochs::Epochs(unsigned participants, bool keeps_snapshots)
    : entered_(participants), keeps_snapshots_(keeps_snapshots) {}

void Epochs::tick() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const std::int64_t now_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  std::int64_t last_ns = last_tick_ns_.load(std::memory_order_relaxed);
  if (now_ns - last_ns < kTickNs || !last_tick_ns_.compare_exchange_strong(last_ns, now_ns)) return;

  // Catching up keeps the first snapshot after an idle hour from being an hour old.
  advance(std::min(static_cast<Epoch>((now_ns - last_ns) / kTickNs), kSnapshotPeriod));
  settle();
}

Epoch Epochs::settle() {
  const std::lock_guard lock(settling_);
  Epoch settled = current();
  for (const Entered& entered : entered_) settled = std::min(settled, entered.epoch.load());

  // A participant may announce an epoch that has just been settled. It commits in a later one.
  settled = std::max(settled, settled_.load());
  settled_.store(settled);

  if (!keeps_snapshots_) {
    horizon_.store(settled);
  } else if (settled > next_horizon_after_) {
    horizon_.store(next_horizon_);
    next_horizon_ = period_start(settled);
    next_horizon_after_ = current();
  }
  return settled;
}

void Epochs::resume_after(Epoch recovered) {
  current_.store(std::max(current(), period_start(recovered) + kSnapshotPeriod));
  settle();
}

}  // namespace txtriage::engine
