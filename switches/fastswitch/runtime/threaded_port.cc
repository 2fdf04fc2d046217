#include "fastswitch/runtime/threaded_port.h"

#include <array>
#include <atomic>
#include <thread>
#include <utility>

#include "fastswitch/runtime/frame_ring.h"
#include "fastswitch/runtime/polling.h"
#include "plumbing/pinning.h"

namespace txtriage::fastswitch {
namespace {

class ThreadedPort final : public Port {
 public:
  explicit ThreadedPort(std::unique_ptr<Port> port) : port_(std::move(port)) {}

  ~ThreadedPort() override {
    stopping_ = true;
    leaving_.wake();
    thread_.join();
  }

  void move_to(int cpu) { pin(thread_.native_handle(), cpu); }

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t /*now_ns*/) override {
    return arriving_.pop(frames);
  }

  // The wait is short: the port's thread empties this ring even while its own frames are held up.
  size_t send(std::span<const Frame> frames, uint64_t /*now_ns*/) override {
    for (auto rest = leaving_.push(frames); !rest.empty(); rest = leaving_.push(rest)) {
      std::this_thread::yield();
    }
    taken_ += frames.size();
    return frames.size();
  }

  int descriptor() const override { return arriving_.descriptor(); }
  uint64_t deadline_ns() override { return arriving_.may_sleep() ? TXTRIAGE_MEMORY_PORT_NEVER : 0; }
  void woken(short /*events*/) override { arriving_.woken(); }

  size_t backlog() const override {
    return taken_ - leaving_.too_long() - passed_on_.load(std::memory_order_relaxed);
  }

  Report report() override {
    return {arriving_.too_long(), leaving_.too_long() + refused_, busy_ns_};
  }

 private:
  void run() {
    Polling polling("port");
    while (!stopping_) {
      const uint64_t started_ns = monotonic_ns();
      const size_t sent = send_burst(started_ns);
      if (const size_t frames = sent + receive_burst(sent > 0 ? monotonic_ns() : started_ns)) {
        const uint64_t now_ns = monotonic_ns();
        busy_ns_.fetch_add(now_ns - started_ns, std::memory_order_relaxed);
        polling.count(frames, now_ns);
      } else if (!held_up_.empty()) {
        std::this_thread::yield();
      } else if (polling.is_over(started_ns)) {
        sleep(started_ns);
      } else {
        Polling::relax();
      }
    }
    port_.reset();
  }

  size_t send_burst(uint64_t now_ns) {
    std::array<Frame, kBurstFrames> burst;
    const size_t count = leaving_.pop(burst);
    if (count == 0) return 0;
    const size_t sent = port_->send(std::span(burst).first(count), now_ns);
    if (sent != count) refused_ += count - sent;
    passed_on_.store(passed_on_.load(std::memory_order_relaxed) + count, std::memory_order_relaxed);
    return count;
  }

  size_t receive_burst(uint64_t now_ns) {
    if (held_up_.empty()) held_up_ = std::span(received_).first(port_->receive(received_, now_ns));
    const size_t count = held_up_.size();
    if (count != 0) held_up_ = arriving_.push(held_up_);
    return count - held_up_.size();
  }

  void sleep(uint64_t now_ns) {
    std::array<pollfd, 2> descriptors{
        {{leaving_.descriptor(), POLLIN, 0}, {port_->descriptor(), POLLIN, 0}}};
    if (!leaving_.may_sleep() || !Polling::sleep(descriptors, now_ns, port_->deadline_ns())) return;
    if (descriptors[0].revents != 0) leaving_.woken();
    if (descriptors[1].revents != 0) port_->woken(descriptors[1].revents);
  }

  size_t taken_ = 0;
  FrameRing arriving_;
  FrameRing leaving_;
  std::atomic<size_t> passed_on_ = 0;
  std::atomic<uint64_t> refused_ = 0;
  std::atomic<uint64_t> busy_ns_ = 0;
  std::atomic<bool> stopping_ = false;

  // Only the port's thread uses these three.
  std::unique_ptr<Port> port_;
  std::array<Frame, kBurstFrames> received_{};
  std::span<const Frame> held_up_;  // Those of `received_` that the ring had no room for.

  std::thread thread_{[this] { run(); }};
};

}  // namespace

std::unique_ptr<Port> on_own_thread(std::unique_ptr<Port> port, int cpu) {
  auto threaded = std::make_unique<ThreadedPort>(std::move(port));
  threaded->move_to(cpu);
  return threaded;
}

}  // namespace txtriage::fastswitch
