#include "switches/ticker/ticker.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <stdexcept>

#include "plumbing/clock.h"
#include "plumbing/frame.h"
#include "wire/format.h"

namespace txtriage {
namespace {

FileDescriptor open_interface(const std::string& name) {
  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_ifindex = static_cast<int>(if_nametoindex(name.c_str()));
  if (address.sll_ifindex == 0) {
    throw std::invalid_argument("there is no interface '" + name + "': see `ip link`");
  }
  // With protocol 0 the socket receives nothing.
  FileDescriptor raw(checked(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0),
                             "opening a raw socket, which needs root or CAP_NET_RAW"));
  checked(bind(raw.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "binding to " + name);
  return raw;
}

}  // namespace

Ticker::Ticker(const std::string& interface, std::uint32_t switch_ip)
    : tick_(tick_frame(switch_ip)), raw_(open_interface(interface)) {}

Ticker::Frame Ticker::tick_frame(std::uint32_t switch_ip) {
  // The switch knows a tick by its IP address. No host has this MAC address, so all would ignore a
  // tick that a switch with empty tables floods.
  const frame::Host from{{0x02, 0x74, 0x69, 0x63, 0x6b, 0x00}, 0};
  const frame::Host to{{0x02, 0x74, 0x69, 0x63, 0x6b, 0x01}, switch_ip};
  Frame tick{};
  std::byte* const payload = tick.data() + frame::kHeaderBytes;
  const std::byte* const end =
      wire::store(payload, wire::Preamble{.kind = wire::Kind::kTick}, wire::BatchHeader{});
  frame::write_headers(from, wire::kPort, to, wire::kPort, end - payload, tick.data());
  return tick;
}

void Ticker::run(std::uint64_t interval_ns,
                 const std::function<bool(const timespec&)>& wait) const {
  const timespec interval = to_timespec(interval_ns);
  prctl(PR_SET_TIMERSLACK, 1);

  // A late tick is not made up for: two in quick succession would drain queues that are filling.
  // One that cannot be sent, while the link is down, is no loss either.
  do {
    send(raw_.get(), tick_.data(), tick_.size(), 0);
  } while (!wait(interval));
}

}  // namespace txtriage
