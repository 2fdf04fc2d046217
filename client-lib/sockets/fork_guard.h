// Lets an object that threads share come through fork() whole.
#pragma once

#include <functional>
#include <mutex>

namespace txtriage::client {

/// While it lives, a fork waits for `mutex`, so the child's copy of what that protects is
/// consistent. `in_child` then runs in the child, before fork returns there. It must not throw.
class ForkGuard {
 public:
  ForkGuard(std::mutex& mutex, std::function<void()> in_child);
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

 private:
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  std::mutex& mutex_;
  std::function<void()> in_child_;
};

}  // namespace txtriage::client
