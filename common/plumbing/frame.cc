#include "plumbing/frame.h"

#include <netinet/ether.h>

#include <stdexcept>

namespace txtriage::frame {
namespace {

constexpr std::uint16_t kTypeArp = 0x0806;
constexpr std::uint16_t kArpRequest = 1;
constexpr std::uint16_t kArpReply = 2;

struct Arp {
  wire::Big16 hardware = 1;
  wire::Big16 protocol = kTypeIpv4;
  std::uint8_t mac_bytes = 6;
  std::uint8_t ip_bytes = 4;
  wire::Big16 operation;
  Mac sender_mac;
  wire::Big32 sender_ip;
  Mac target_mac;
  wire::Big32 target_ip;
};

static_assert(sizeof(Ethernet) + sizeof(Arp) == sizeof(ArpFrame));

}  // namespace

Mac parse_mac(const std::string& text) {
  ether_addr address{};
  if (text.size() != 17 || ether_aton_r(text.c_str(), &address) == nullptr) {
    throw std::invalid_argument("'" + text + "' is not a MAC address such as 02:00:00:00:00:01");
  }
  return std::bit_cast<Mac>(address);
}

std::optional<ArpFrame> answer_arp(wire::Bytes frame, const Host& host) {
  if (frame.size() < sizeof(ArpFrame) || wire::load<Ethernet>(frame.data()).type != kTypeArp) {
    return std::nullopt;
  }
  const auto question = wire::load<Arp>(frame.data() + sizeof(Ethernet));
  if (question.protocol != kTypeIpv4 || question.operation != kArpRequest ||
      question.target_ip != host.ip) {
    return std::nullopt;
  }
  ArpFrame reply;
  wire::store(reply.data(), Ethernet{question.sender_mac, host.mac, kTypeArp},
              Arp{.operation = kArpReply,
                  .sender_mac = host.mac,
                  .sender_ip = host.ip,
                  .target_mac = question.sender_mac,
                  .target_ip = question.sender_ip});
  return reply;
}

}  // namespace txtriage::frame
