// A port that receives by one port and sends by several, each of which has a thread.

#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "fastswitch/runtime/port.h"
#include "plumbing/frame.h"

namespace txtriage::fastswitch {

class SpreadPort final : public Port {
 public:
  SpreadPort(std::unique_ptr<Port> receiver, std::vector<std::unique_ptr<Port>> senders)
      : receiver_(std::move(receiver)), senders_(std::move(senders)), shares_(senders_.size()) {}

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) override {
    return receiver_->receive(frames, now_ns);
  }

  size_t send(std::span<const Frame> frames, uint64_t now_ns) override {
    for (const Frame& frame : frames) shares_[flow_of(frame) % shares_.size()].push_back(frame);
    size_t sent = 0;
    for (size_t i = 0; i < senders_.size(); ++i) {
      if (!shares_[i].empty()) sent += senders_[i]->send(shares_[i], now_ns);
      shares_[i].clear();
    }
    return sent;
  }

  int descriptor() const override { return receiver_->descriptor(); }
  uint64_t deadline_ns() override { return receiver_->deadline_ns(); }
  void woken(short events) override { receiver_->woken(events); }

  size_t backlog() const override {
    size_t frames = 0;
    for (const auto& sender : senders_) frames += sender->backlog();
    return frames;
  }

  Report report() override {
    Report all = receiver_->report();
    for (const auto& sender : senders_) {
      const Report one = sender->report();
      all.refused += one.refused;
      all.thread_busy_ns = std::max(all.thread_busy_ns, one.thread_busy_ns);
    }
    return all;
  }

 private:
  // Datagrams for one UDP port stay in order, as does all that is not UDP.
  static size_t flow_of(const Frame& leaving) {
    const auto datagram = frame::parse_udp(std::as_bytes(std::span(leaving.data, leaving.bytes)));
    return datagram ? datagram->to.port : 0;
  }

  std::unique_ptr<Port> receiver_;
  std::vector<std::unique_ptr<Port>> senders_;
  std::vector<std::vector<Frame>> shares_;
};

}  // namespace txtriage::fastswitch
