#include "fastswitch/runtime/threaded_port.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sched.h>

#include <array>
#include <deque>
#include <latch>
#include <limits>
#include <system_error>
#include <thread>
#include <vector>

#include "fastswitch/runtime/spread_port.h"
#include "plumbing/frame.h"

namespace txtriage::fastswitch {
namespace {

using Stored = std::vector<uint8_t>;

constexpr int kPatienceMs = 30'000;

// What is sent to it comes back, except that it refuses frames of one length.
class EchoPort final : public Port {
 public:
  static constexpr size_t kRefusedBytes = 13;

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t /*now_ns*/) override {
    for (; lent_ > 0; --lent_) held_.pop_front();
    for (; lent_ < std::min(held_.size(), frames.size()); ++lent_) {
      frames[lent_] = {held_[lent_].data(), held_[lent_].size()};
    }
    return lent_;
  }

  size_t send(std::span<const Frame> frames, uint64_t /*now_ns*/) override {
    const size_t before = held_.size();
    for (const auto [data, bytes] : frames) {
      if (bytes != kRefusedBytes) held_.emplace_back(data, data + bytes);
    }
    return held_.size() - before;
  }

  int descriptor() const override { return -1; }
  uint64_t deadline_ns() override { return held_.size() > lent_ ? 0 : TXTRIAGE_MEMORY_PORT_NEVER; }

 private:
  std::deque<Stored> held_;
  size_t lent_ = 0;
};

std::unique_ptr<Port> threaded_echo() {
  return on_own_thread(std::make_unique<EchoPort>(), sched_getcpu());
}

void send(Port& port, const std::vector<Stored>& stored) {
  std::vector<Frame> frames;
  frames.reserve(stored.size());
  for (const Stored& each : stored) frames.push_back({each.data(), each.size()});
  port.send(frames, 0);
}

// Sleeps as the switch does, so a lost wake-up ends it short of `count`.
std::vector<Stored> receive(Port& port, size_t count) {
  std::vector<Stored> received;
  while (received.size() < count) {
    std::array<Frame, kBurstFrames> burst{};
    for (const auto [data, bytes] : std::span(burst).first(port.receive(burst, 0))) {
      received.emplace_back(data, data + bytes);
    }
    if (received.size() >= count || port.deadline_ns() == 0) continue;
    pollfd wake{port.descriptor(), POLLIN, 0};
    if (poll(&wake, 1, kPatienceMs) != 1) break;
    port.woken(wake.revents);
  }
  return received;
}

TEST(ThreadedPort, FramesComeBackWholeAndInOrderWhenBothRingsFillManyTimes) {
  std::vector<Stored> frames;
  for (size_t i = 0; i < 4000; ++i) {
    Stored& frame = frames.emplace_back(i % 50 == 0 ? kMaxFrameBytes : 14 + i * 37 % 4000);
    for (size_t at = 0; at < frame.size(); at += 7) frame[at] = static_cast<uint8_t>(i + at);
  }
  const auto port = threaded_echo();
  send(*port, frames);
  EXPECT_TRUE(receive(*port, frames.size()) == frames);
}

TEST(ThreadedPort, EachFrameWakesTheSideThatSleeps) {
  const auto port = threaded_echo();
  for (size_t i = 0; i < 300; ++i) {
    const std::vector<Stored> one{Stored(60, static_cast<uint8_t>(i))};
    send(*port, one);
    ASSERT_EQ(receive(*port, 1), one);
    std::this_thread::sleep_for(std::chrono::microseconds(i));
  }
}

TEST(ThreadedPort, FramesThatAreRefusedOrTooLongAreCounted) {
  const auto port = threaded_echo();
  send(*port, {Stored(EchoPort::kRefusedBytes), Stored(kMaxFrameBytes + 1), Stored(60)});
  EXPECT_EQ(receive(*port, 1), std::vector<Stored>{Stored(60)});
  EXPECT_EQ(port->report().refused, 2U);
}

TEST(ThreadedPort, ItsBacklogIsWhatItsThreadHasYetToSend) {
  struct BlockedPort final : Port {
    std::latch unblocked{1};

    size_t receive(std::span<Frame, kBurstFrames> /*frames*/, uint64_t /*now_ns*/) override {
      return 0;
    }
    size_t send(std::span<const Frame> frames, uint64_t /*now_ns*/) override {
      unblocked.wait();
      return frames.size();
    }
    int descriptor() const override { return -1; }
  };
  auto blocked = std::make_unique<BlockedPort>();
  std::latch& unblocked = blocked->unblocked;
  const auto port = on_own_thread(std::move(blocked), sched_getcpu());
  send(*port, {Stored(60), Stored(kMaxFrameBytes + 1), Stored(60)});
  EXPECT_EQ(port->backlog(), 2U);
  unblocked.count_down();
  for (int waited_ms = 0; port->backlog() != 0; ++waited_ms) {
    ASSERT_LT(waited_ms, kPatienceMs);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(ThreadedPort, ACpuThatDoesNotExistIsRefused) {
  EXPECT_THROW(on_own_thread(std::make_unique<EchoPort>(), std::numeric_limits<int>::max()),
               std::system_error);
}

TEST(SpreadPort, DatagramsForOneUdpPortLeaveByOneSenderInOrder) {
  std::vector<Stored> frames;
  std::array<std::vector<Stored>, 2> expected;
  for (uint16_t i = 0; i < 100; ++i) {
    Stored& datagram = frames.emplace_back(frame::kHeaderBytes);
    frame::write_headers({}, i, {}, i % 4, 0, reinterpret_cast<std::byte*>(datagram.data()));
    expected.at(i % 2).push_back(datagram);
  }
  expected[0].push_back(frames.emplace_back(20));

  std::vector<std::unique_ptr<Port>> senders;
  const std::array<Port*, 2> seen{senders.emplace_back(threaded_echo()).get(),
                                  senders.emplace_back(threaded_echo()).get()};
  SpreadPort port(std::make_unique<EchoPort>(), std::move(senders));
  send(port, frames);
  EXPECT_EQ(receive(*seen[0], expected[0].size()), expected[0]);
  EXPECT_EQ(receive(*seen[1], expected[1].size()), expected[1]);
}

}  // namespace
}  // namespace txtriage::fastswitch
