// One end of a datagram socket pair as a port: the CPU port, whose other end is in Python.

#pragma once

#include <sys/socket.h>

#include <array>
#include <utility>

#include "fastswitch/runtime/port.h"
#include "plumbing/file_descriptor.h"

namespace txtriage::fastswitch {

class SocketPort final : public Port {
 public:
  explicit SocketPort(FileDescriptor socket) : socket_(std::move(socket)) {}

  // An empty read costs as much as ten packets, so a busy switch looks only now and then.
  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) override {
    if (now_ns < next_look_ns_) return 0;
    const ssize_t bytes = recv(socket_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (bytes < 0) next_look_ns_ = now_ns + kLookIntervalNs;
    if (bytes < 0 || static_cast<size_t>(bytes) > kMaxFrameBytes) return 0;
    frames[0] = {buffer_.data(), static_cast<size_t>(bytes)};
    return 1;
  }

  size_t send(std::span<const Frame> frames, uint64_t /*now_ns*/) override {
    size_t sent = 0;
    for (const Frame& frame : frames) {
      sent += ::send(socket_.get(), frame.data, frame.bytes, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
    }
    return sent;
  }

  int descriptor() const override { return socket_.get(); }
  void woken(short /*events*/) override { next_look_ns_ = 0; }

 private:
  static constexpr uint64_t kLookIntervalNs = 1'000'000;

  FileDescriptor socket_;
  uint64_t next_look_ns_ = 0;
  std::array<uint8_t, kMaxFrameBytes + 1> buffer_{};
};

}  // namespace txtriage::fastswitch
