#include "client-lib/core/retry_policy.h"

namespace txtriage::client {

void RetryPolicy::begin_round() {
  if (slowest_in_round_ns_ > 0) {
    slowest_ns_ = std::max(slowest_in_round_ns_, slowest_ns_ - slowest_ns_ / 8);
  } else if (retries_answered_ > 0 && has_credit() && timeout_ns() < kMaxBackOffNs) {
    // Karn's rule: when only retries are answered, the timeout may be too short ever to measure.
    // Not so if credit ran out, since what was not retried would have given a round trip.
    slowest_ns_ = timeout_ns() * 5 / 8;
  }
  credit_ = std::max(kFreeCredit, credit_ / 2) + 2 * retries_answered_;
  slowest_in_round_ns_ = 0;
  retries_answered_ = 0;
}

std::uint64_t RetryPolicy::back_off_ns(unsigned attempts) {
  const std::uint64_t doubled_ns = timeout_ns() << std::min(attempts, 16U);
  const std::uint64_t wait_ns = std::max(timeout_ns(), std::min(doubled_ns, kMaxBackOffNs));
  return wait_ns * 3 / 4 + random_() % (wait_ns / 2 + 1);
}

}  // namespace txtriage::client
