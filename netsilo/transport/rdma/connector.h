// Connects a queue pair, and again after an error or a change of address, on a thread of its own.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "netsilo/transport/rdma/queue_pair.h"
#include "plumbing/file_descriptor.h"

namespace txtriage::rdma {

/// Connecting waits for ARP, and the switch answers only once its controller has set it up. The
/// worker serves UDP meanwhile. It may use the queue pair only while `number` is not 0.
class Connector {
 public:
  /// It calls `wake_worker` when it has connected the queue pair, or wants it back.
  Connector(QueuePair& queue_pair, unsigned worker, std::function<void()> wake_worker);

  /// The connected queue pair's number, or 0. Any thread may ask.
  std::uint32_t number() const { return number_.load(std::memory_order_acquire); }

  /// The queue pair sends from a GID that is gone. It reports no error for that, and on a card it
  /// would stay silent for good.
  bool wants_it_back() const { return gid_is_gone_.load(std::memory_order_relaxed); }

  /// The worker hands over a queue pair that has failed, or is wanted back.
  void repair();

 private:
  void run(const std::stop_token& stop);
  void attempt();
  void watch();
  void report(const std::string& news);

  QueuePair& queue_pair_;
  const unsigned worker_;
  const std::function<void()> wake_worker_;
  bool needs_reset_ = false;
  std::optional<std::uint8_t> gid_index_;
  std::string last_news_;
  std::atomic<std::uint32_t> number_ = 0;
  std::atomic<bool> gid_is_gone_ = false;
  const FileDescriptor bell_;  ///< An eventfd that ends `watch`.
  std::jthread thread_;
};

}  // namespace txtriage::rdma
