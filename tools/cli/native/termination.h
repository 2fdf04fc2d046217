// Lets a program's main thread wait for SIGTERM or SIGINT, and then shut down in order.
#pragma once

#include <csignal>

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

 private:
  sigset_t signals_{};
};

}  // namespace txtriage
