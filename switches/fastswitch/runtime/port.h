// Where the switch's frames come from and go to. One thread calls a port.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plumbing/memory_port.h"

namespace txtriage::fastswitch {

using Frame = txtriage_frame;

// The most frames that the switch takes from one port before it turns to the next.
inline constexpr size_t kBurstFrames = 64;

// An Ethernet frame with a tag and a 9,216-byte payload. A port drops any that is longer.
inline constexpr size_t kMaxFrameBytes = 9234;

class Port {
 public:
  // What the switch cannot tell from its own calls, since the start.
  struct Report {
    uint64_t missed = 0;          // Frames that were lost before `receive` could return them.
    uint64_t refused = 0;         // Frames that `send` took, and that then could not leave.
    uint64_t thread_busy_ns = 0;  // Of the port's busiest thread, if it has any.
  };

  virtual ~Port() = default;

  // Returns how many of `frames` it filled. They are valid until the next call.
  virtual size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) = 0;

  // Returns how many of the frames left. It never waits for the network.
  virtual size_t send(std::span<const Frame> frames, uint64_t now_ns) = 0;

  // The switch sleeps until a descriptor is readable or a deadline comes, and tells the port what
  // poll() said of its descriptor. It asks for the deadline just before each sleep.
  virtual int descriptor() const = 0;
  virtual uint64_t deadline_ns() { return TXTRIAGE_MEMORY_PORT_NEVER; }
  virtual void woken(short /*events*/) {}

  // The frames that `send` has taken and that have yet to leave.
  virtual size_t backlog() const { return 0; }

  virtual Report report() { return {}; }
};

}  // namespace txtriage::fastswitch
