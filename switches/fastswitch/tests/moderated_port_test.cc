#include "fastswitch/runtime/moderated_port.h"

#include <gtest/gtest.h>

namespace txtriage::fastswitch {
namespace {

/// For each send, the one byte of each of its frames.
using Bursts = std::vector<std::vector<uint8_t>>;

/// It refuses a frame whose byte is 0.
class RecordingPort final : public Port {
 public:
  explicit RecordingPort(Bursts& bursts) : bursts_(bursts) {}

  size_t receive(std::span<Frame, kBurstFrames>, uint64_t) override { return 0; }
  int descriptor() const override { return -1; }

  size_t send(std::span<const Frame> frames, uint64_t) override {
    std::vector<uint8_t>& burst = bursts_.emplace_back();
    for (const Frame& frame : frames) {
      if (frame.data[0] != 0) burst.push_back(frame.data[0]);
    }
    return burst.size();
  }

 private:
  Bursts& bursts_;
};

class Moderation : public testing::Test {
 protected:
  /// One turn of the switch, which has these frames for the port.
  void turn(const std::vector<uint8_t>& bytes, uint64_t after_ns = 1) {
    now_ns += after_ns;
    std::array<Frame, kBurstFrames> received{};
    port.receive(received, now_ns);
    for (const uint8_t& byte : bytes) port.send(std::array{Frame{&byte, 1}}, now_ns);
  }

  Bursts bursts;
  ModeratedPort port{std::make_unique<RecordingPort>(bursts)};
  uint64_t now_ns = 0;
};

TEST_F(Moderation, AFrameAfterAQuietIntervalLeavesAtOnce) {
  turn({1});
  turn({2}, ModeratedPort::kIntervalNs);
  EXPECT_EQ(bursts, (Bursts{{1}, {2}}));
}

TEST_F(Moderation, HeldFramesLeaveInOrderAfterATurnThatAddsNoneAndKeepTheSwitchAwakeUntilThen) {
  turn({1, 2});
  turn({3});
  turn({});
  EXPECT_EQ(bursts, (Bursts{{1}}));
  EXPECT_EQ(port.backlog(), 2U);
  EXPECT_LE(port.deadline_ns(), now_ns);
  turn({});
  EXPECT_EQ(bursts, (Bursts{{1}, {2, 3}}));
  EXPECT_EQ(port.backlog(), 0U);
  EXPECT_GT(port.deadline_ns(), now_ns);
}

TEST_F(Moderation, ASteadyStreamLeavesOnceAnIntervalOrWhenABurstIsFull) {
  for (uint8_t byte = 1; byte <= 5; ++byte) turn({byte}, ModeratedPort::kIntervalNs / 2);
  EXPECT_EQ(bursts, (Bursts{{1}, {2}, {3, 4}}));
  turn(std::vector<uint8_t>(kBurstFrames - 1, 6));
  EXPECT_EQ(bursts.back().size(), kBurstFrames);
}

TEST_F(Moderation, AHeldFrameThatThePortRefusesIsCounted) {
  turn({1, 0, 2});
  turn({}, ModeratedPort::kIntervalNs);
  EXPECT_EQ(port.report().refused, 1U);
}

}  // namespace
}  // namespace txtriage::fastswitch
