#include "client-lib/load/memory_link.h"

namespace txtriage::client {

static_assert(Outbox::kHeadroomBytes == frame::kHeaderBytes);

void MemoryLink::deliver(std::span<const txtriage_frame> frames, std::uint64_t now_ns) {
  received_.clear();
  for (const txtriage_frame& arrived : frames) {
    const wire::Bytes bytes = std::as_bytes(std::span(arrived.data, arrived.bytes));
    if (const auto datagram = frame::parse_udp(bytes)) [[likely]] {
      if (datagram->to.ip == self_.ip && datagram->from.ip == server_.ip) {
        received_.emplace_back(datagram->payload.data(), datagram->payload.size());
      }
    } else if (const auto reply = frame::answer_arp(bytes, self_)) {
      arp_reply_ = reply;
    }
  }
  driver_.receive(received_, now_ns);
}

std::size_t MemoryLink::collect(std::span<txtriage_frame> frames, std::uint64_t now_ns,
                                std::uint64_t& next_ns) {
  next_ns = now_ns;
  if (collected_ == leaving_.size()) {
    next_ns = driver_.step(frames.size(), now_ns);
    leaving_.clear();
    std::swap(leaving_, driver_.session().outbox());
    collected_ = 0;
  }
  std::size_t count = 0;
  if (arp_reply_ && !frames.empty()) [[unlikely]] {
    leaving_arp_reply_ = *std::exchange(arp_reply_, std::nullopt);
    frames[count++] = {reinterpret_cast<const std::uint8_t*>(leaving_arp_reply_.data()),
                       leaving_arp_reply_.size()};
  }
  while (count < frames.size() && collected_ < leaving_.size()) {
    frames[count++] = frame_of(leaving_[collected_++]);
  }
  return count;
}

txtriage_frame MemoryLink::frame_of(const Outbox::Datagram& datagram) const {
  std::byte* const start = datagram.bytes.data() - frame::kHeaderBytes;
  frame::write_headers(self_, kFirstPort + datagram.connection, server_,
                       wire::kPort + datagram.worker, datagram.bytes.size(), start);
  return {reinterpret_cast<const std::uint8_t*>(start),
          frame::kHeaderBytes + datagram.bytes.size()};
}

}  // namespace txtriage::client
