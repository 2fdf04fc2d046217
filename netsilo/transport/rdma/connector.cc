#include "netsilo/transport/rdma/connector.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <chrono>
#include <cstdio>

namespace txtriage::rdma {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenAttempts{100};

}  // namespace

Connector::Connector(QueuePair& queue_pair, unsigned worker, std::function<void()> wake_worker)
    : queue_pair_(queue_pair),
      worker_(worker),
      wake_worker_(std::move(wake_worker)),
      bell_(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot create an eventfd")),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Connector::repair() {
  number_.store(0, std::memory_order_release);
  eventfd_write(bell_.get(), 1);
}

void Connector::run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { eventfd_write(bell_.get(), 1); });
  while (!stop.stop_requested()) {
    if (number() != 0) {
      watch();
      continue;
    }
    try {
      attempt();
    } catch (const std::runtime_error& error) {
      report(std::string("waits for RDMA: ") + error.what());
    }
    std::this_thread::sleep_for(kPauseBetweenAttempts);
  }
}

void Connector::attempt() {
  if (gid_is_gone_.exchange(false)) {
    report("resets its queue pair after: its address left the RDMA device");
    needs_reset_ = true;
  } else if (const ibv_wc_status status = queue_pair_.status(); status != IBV_WC_SUCCESS) {
    report(std::string("resets its queue pair after: ") + ibv_wc_status_str(status));
    needs_reset_ = true;
  }
  if (needs_reset_) queue_pair_.reset();
  needs_reset_ = false;

  const Device& device = queue_pair_.device();
  gid_index_ = device.gid_index();
  if (!gid_index_) throw std::runtime_error("the device has lost " + format_ip(device.ip));
  queue_pair_.connect(*gid_index_);
  report("is on RDMA queue pair " + std::to_string(queue_pair_.number()));
  number_.store(queue_pair_.number(), std::memory_order_release);
  wake_worker_();
}

/// Sleeps until the bell rings or the device has news.
void Connector::watch() {
  const Device& device = queue_pair_.device();
  std::array<pollfd, 2> sources{{{bell_.get(), POLLIN, 0}, {device.event_descriptor(), POLLIN, 0}}};
  poll(sources.data(), sources.size(), -1);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  if (device.take_gid_changes() && device.gid_index() != gid_index_) {
    gid_is_gone_ = true;
    wake_worker_();
  }
  // The descriptor of a device that was removed stays readable.
  if (sources[1].revents != 0) std::this_thread::sleep_for(kPauseBetweenAttempts);
}

void Connector::report(const std::string& news) {
  if (news != last_news_) std::fprintf(stderr, "netsilo: worker %u %s\n", worker_, news.c_str());
  last_news_ = news;
}

}  // namespace txtriage::rdma
