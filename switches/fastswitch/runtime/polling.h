// How a thread that moves frames waits for them: it polls while they keep coming, and then sleeps.

#pragma once

#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "plumbing/clock.h"

namespace txtriage::fastswitch {

// The thread that polls makes it, and gets the name.
class Polling {
 public:
  explicit Polling(const char* thread_name) {
    pthread_setname_np(pthread_self(), thread_name);
    prctl(PR_SET_TIMERSLACK, 1);  // Or a library's timers would be 50 microseconds late.
  }

  void count(size_t frames, uint64_t now_ns) {
    until_ns_ = std::min(std::max(until_ns_, now_ns) + frames * kNsPerFrame, now_ns + kMaxNs);
  }

  bool is_over(uint64_t now_ns) const { return now_ns >= until_ns_; }

  // Leaves the core to its other hardware thread for a moment, which may be running the server.
  static void relax() {
    for (int i = 0; i < 8; ++i) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  }

  // Returns whether a descriptor has events. Waking takes time, so it ends a little early.
  static bool sleep(std::span<pollfd> descriptors, uint64_t now_ns, uint64_t deadline_ns) {
    if (deadline_ns <= now_ns + kNsPerFrame) return false;
    const timespec timeout = to_timespec(std::min(deadline_ns - now_ns - kNsPerFrame, kMaxSleepNs));
    return ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr) > 0;
  }

 private:
  // A wake-up costs tens of microseconds, so each frame earns some time to keep polling. Under load
  // the thread never sleeps, and a tick every millisecond keeps it awake for 2% of the time.
  static constexpr uint64_t kNsPerFrame = 20'000;
  static constexpr uint64_t kMaxNs = 500'000;
  static constexpr uint64_t kMaxSleepNs = 1'000'000'000;

  uint64_t until_ns_ = 0;
};

}  // namespace txtriage::fastswitch
