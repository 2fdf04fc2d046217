#include "fastswitch/runtime/moderated_port.h"

#include <algorithm>
#include <utility>

namespace txtriage::fastswitch {

size_t ModeratedPort::receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) {
  const bool grew = std::exchange(grew_, false);
  if (!held_.empty() && (!grew || now_ns >= next_send_ns_)) send_held(now_ns);
  return port_->receive(frames, now_ns);
}

size_t ModeratedPort::send(std::span<const Frame> frames, uint64_t now_ns) {
  if (held_.empty() && now_ns >= next_send_ns_) {
    next_send_ns_ = now_ns + kIntervalNs;
    return port_->send(frames, now_ns);
  }
  for (const Frame& frame : frames) {
    std::copy_n(frame.data, frame.bytes, held_.reserve(frame.bytes));
    held_.commit(0, frame.bytes);
  }
  grew_ = true;
  if (held_.size() >= kBurstFrames) send_held(now_ns);
  return frames.size();
}

Port::Report ModeratedPort::report() {
  Report report = port_->report();
  report.refused += refused_;
  return report;
}

void ModeratedPort::send_held(uint64_t now_ns) {
  leaving_.resize(held_.size());
  for (size_t i = 0; i < held_.size(); ++i) {
    leaving_[i].data = held_[i].bytes.data();
    leaving_[i].bytes = held_[i].bytes.size();
  }
  refused_ += leaving_.size() - port_->send(leaving_, now_ns);
  held_.clear();
  next_send_ns_ = now_ns + kIntervalNs;
}

}  // namespace txtriage::fastswitch
