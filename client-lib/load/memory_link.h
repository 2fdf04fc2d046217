// Carries the load generator's datagrams through an in-memory port of the embedded switch.
#pragma once

#include <optional>
#include <vector>

#include "client-lib/load/driver.h"
#include "plumbing/frame.h"
#include "plumbing/memory_port.h"

namespace txtriage::client {

/// One host on the switch. Each connection has a UDP port of its own.
class MemoryLink {
 public:
  static constexpr std::uint16_t kFirstPort = 16384;
  static_assert(kFirstPort + Session::kMaxConnections <= 65536);

  MemoryLink(LoadDriver& driver, const frame::Host& self, const frame::Host& server)
      : driver_(driver), self_(self), server_(server) {
    driver.session().set_room(wire::kMaxDatagramBytes);
  }

  /// These two are the calls of plumbing/memory_port.h.
  void deliver(std::span<const txtriage_frame> frames, std::uint64_t now_ns);
  std::size_t collect(std::span<txtriage_frame> frames, std::uint64_t now_ns,
                      std::uint64_t& next_ns);

 private:
  txtriage_frame frame_of(const Outbox::Datagram& datagram) const;

  LoadDriver& driver_;
  frame::Host self_;
  frame::Host server_;
  std::vector<wire::Bytes> received_;

  /// The switch reads these in place, so the session fills another outbox meanwhile.
  Outbox leaving_;
  std::size_t collected_ = 0;

  std::optional<frame::ArpFrame> arp_reply_;
  frame::ArpFrame leaving_arp_reply_{};
};

}  // namespace txtriage::client
