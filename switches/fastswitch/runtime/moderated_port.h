// Sends a busy port's frames in bursts, as a NIC moderates its interrupts.
//
// Each send to a veth interrupts the core that receives, which costs both sides more than a frame
// does. A frame is held only while the last send was recent and more frames keep coming.

#pragma once

#include <memory>
#include <vector>

#include "fastswitch/pipeline/frames.h"
#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

class ModeratedPort final : public Port {
 public:
  // Longer gains a little more with thousands of requests in flight, and loses with hundreds.
  static constexpr uint64_t kIntervalNs = 50'000;

  explicit ModeratedPort(std::unique_ptr<Port> port) : port_(std::move(port)) {}

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) override;
  size_t send(std::span<const Frame> frames, uint64_t now_ns) override;

  int descriptor() const override { return port_->descriptor(); }
  uint64_t deadline_ns() override { return held_.empty() ? port_->deadline_ns() : 0; }
  void woken(short events) override { port_->woken(events); }
  size_t backlog() const override { return held_.size(); }
  Report report() override;

 private:
  void send_held(uint64_t now_ns);

  const std::unique_ptr<Port> port_;
  Frames held_;
  std::vector<Frame> leaving_;
  bool grew_ = false;  // Since the switch last came to receive, which it does once a turn.
  uint64_t next_send_ns_ = 0;
  uint64_t refused_ = 0;
};

}  // namespace txtriage::fastswitch
