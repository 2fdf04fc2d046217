// Lets a program's main thread wait for SIGTERM or SIGINT, and then shut down in order.
#pragma once

#include <csignal>
#include <cstdlib>
#include <future>

namespace txtriage {

/// Make it before any thread starts: threads inherit that the signals are blocked.
class Termination {
 public:
  Termination() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  void wait() const {
    int received = 0;
    sigwait(&signals_, &received);
  }

  /// Returns whether a signal came in that time.
  bool wait_for(const timespec& time) const { return sigtimedwait(&signals_, nullptr, &time) > 0; }

  /// Returns what `work` does. That may take minutes, so a signal meanwhile ends the program.
  template <class Work>
  auto cutting_short(Work work) const {
    auto result = std::async(std::launch::async, work);
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (wait_for({})) std::_Exit(0);
    }
    return result.get();
  }

 private:
  sigset_t signals_{};
};

}  // namespace txtriage
