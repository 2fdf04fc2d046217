// Connects a queue pair, and resets it after an error, on a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "netsilo/transport/rdma/queue_pair.h"

namespace txtriage::rdma {

/// Connecting waits for ARP, and the switch answers only once its controller has set it up. The
/// worker serves UDP meanwhile. It may use the queue pair only while `number` is not 0.
class Connector {
 public:
  Connector(QueuePair& queue_pair, unsigned worker, std::function<void()> on_connected);

  /// The connected queue pair's number, or 0. Any thread may ask.
  std::uint32_t number() const { return number_.load(std::memory_order_acquire); }

  /// The worker hands over a queue pair that has failed.
  void repair();

 private:
  void run(const std::stop_token& stop);
  void attempt();
  void report(const std::string& news);

  QueuePair& queue_pair_;
  const unsigned worker_;
  const std::function<void()> on_connected_;
  bool needs_reset_ = false;
  std::string last_news_;
  std::atomic<std::uint32_t> number_ = 0;
  std::mutex mutex_;
  std::condition_variable_any handed_over_;
  std::jthread thread_;
};

}  // namespace txtriage::rdma
