#include "netsilo/transport/rdma/connector.h"

#include <chrono>
#include <cstdio>

namespace txtriage::rdma {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenAttempts{100};

}  // namespace

Connector::Connector(QueuePair& queue_pair, unsigned worker, std::function<void()> on_connected)
    : queue_pair_(queue_pair),
      worker_(worker),
      on_connected_(std::move(on_connected)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Connector::repair() {
  const std::lock_guard lock(mutex_);
  number_ = 0;
  handed_over_.notify_one();
}

void Connector::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (handed_over_.wait(lock, stop, [&] { return number() == 0; }) && !stop.stop_requested()) {
    lock.unlock();
    try {
      attempt();
    } catch (const std::system_error& error) {
      report(std::string("waits for RDMA: ") + error.what());
    }
    std::this_thread::sleep_for(kPauseBetweenAttempts);
    lock.lock();
  }
}

void Connector::attempt() {
  if (const ibv_wc_status status = queue_pair_.status(); status != IBV_WC_SUCCESS) {
    report(std::string("resets its queue pair after: ") + ibv_wc_status_str(status));
    needs_reset_ = true;
  }
  if (needs_reset_) queue_pair_.reset();
  needs_reset_ = false;
  queue_pair_.connect();
  report("is on RDMA queue pair " + std::to_string(queue_pair_.number()));
  number_.store(queue_pair_.number(), std::memory_order_release);
  on_connected_();
}

void Connector::report(const std::string& news) {
  if (news != last_news_) std::fprintf(stderr, "netsilo: worker %u %s\n", worker_, news.c_str());
  last_news_ = news;
}

}  // namespace txtriage::rdma
