// Hands work to the thread that owns the load generator.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>

namespace txtriage::client {

/// Work that takes many turns of the owner's loop. Either function may throw.
struct Errand {
  std::function<void(std::uint64_t now_ns)> begin;
  std::function<bool(std::uint64_t now_ns)> finished;
};

/// Costs the owner one load per turn while there is no errand.
class Errands {
 public:
  /// Writes to the eventfd `wake_fd` when an errand arrives.
  explicit Errands(int wake_fd) : wake_fd_(wake_fd) {}

  /// From any other thread. Returns when the errand has finished, or throws what it threw.
  /// Throws std::runtime_error if another is under way.
  void perform(const Errand& errand);

  /// From the owner, before and after the work of each turn.
  void attend(std::uint64_t now_ns) {
    if (errand_.load(std::memory_order_acquire) != nullptr) advance(now_ns);
  }

  /// From the owner, when it takes no more turns. Fails the present errand and all later ones.
  void close();

 private:
  void advance(std::uint64_t now_ns);
  void finish(const std::exception_ptr& error);

  std::atomic<const Errand*> errand_ = nullptr;
  bool begun_ = false;
  int wake_fd_;

  std::mutex mutex_;
  std::condition_variable finished_;
  bool taken_ = false;
  bool closed_ = false;
  std::exception_ptr error_;
};

}  // namespace txtriage::client
