// Waiting for another thread without a system call, as long as that is likely to be short.
#pragma once

#include <thread>

namespace txtriage::engine {

class Backoff {
 public:
  void wait() {
    // Workers may share a CPU, and then the one we wait for runs only if we yield.
    if (++waits_ > kSpins) {
      std::this_thread::yield();
      return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }

 private:
  static constexpr unsigned kSpins = 128;
  unsigned waits_ = 0;
};

}  // namespace txtriage::engine
