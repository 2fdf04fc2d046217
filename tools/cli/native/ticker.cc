// txtriage-ticker: the source of ticks for switches that have no packet generator.

#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <stdexcept>

#include "plumbing/clock.h"
#include "plumbing/command_line.h"
#include "plumbing/file_descriptor.h"
#include "plumbing/frame.h"
#include "tools/cli/native/termination.h"

namespace txtriage::client {
namespace {

/// Padded to Ethernet's minimum.
using TickFrame = std::array<std::byte, 60>;

TickFrame tick_frame(std::uint32_t switch_ip) {
  // The switch knows a tick by its IP address. No host has this MAC address, so all would ignore a
  // tick that a switch with empty tables floods.
  const frame::Host from{{0x02, 0x74, 0x69, 0x63, 0x6b, 0x00}, 0};
  const frame::Host to{{0x02, 0x74, 0x69, 0x63, 0x6b, 0x01}, switch_ip};
  TickFrame tick{};
  std::byte* const payload = tick.data() + frame::kHeaderBytes;
  const std::byte* const end =
      wire::store(payload, wire::Preamble{.kind = wire::Kind::kTick}, wire::BatchHeader{});
  frame::write_headers(from, wire::kPort, to, wire::kPort, end - payload, tick.data());
  return tick;
}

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

void tick_until_terminated(int argc, char** argv) {
  const CommandLine flags(argc, argv, "Sends a switch the ticks that drain its stale queues.",
                          {{"interface", "NAME", "Leads to a trusted port of the switch"},
                           {"switch", "IP", "The switch's own address"},
                           {"interval-us", "N", "Between ticks", "1000"}});
  const TickFrame tick = tick_frame(parse_ip(flags.text("switch")));
  const timespec interval = to_timespec(flags.number("interval-us", 10, 60'000'000) * 1000);
  const FileDescriptor raw = open_interface(flags.text("interface"));
  const Termination termination;
  prctl(PR_SET_TIMERSLACK, 1);

  // A late tick is not made up for: two in quick succession would drain queues that are filling.
  // One that cannot be sent, while the link is down, is no loss either.
  do {
    send(raw.get(), tick.data(), tick.size(), 0);
  } while (!termination.wait_for(interval));
}

}  // namespace
}  // namespace txtriage::client

int main(int argc, char** argv) {
  return txtriage::report_errors("txtriage-ticker", argc, argv,
                                 txtriage::client::tick_until_terminated);
}
