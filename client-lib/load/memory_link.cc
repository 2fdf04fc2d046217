#include "client-lib/load/memory_link.h"

namespace txtriage::client {

static_assert(Outbox::kHeadroomBytes == frame::kHeaderBytes);

void MemoryLink::deliver(std::span<const txtriage_frame> frames, std::uint64_t now_ns) {
  received_.clear();
  for (const txtriage_frame& arrived : frames) {
    const wire::Bytes bytes = std::as_bytes(std::span(arrived.data, arrived.bytes));
    if (const auto datagram = frame::parse_udp(bytes)) [[likely]] {
      if (datagram->to.ip == self_.ip) {
        received_.push_back(
            {wire::Bytes(datagram->payload.data(), datagram->payload.size()), datagram->from});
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
  if (emptied_ == filled_) {
    next_ns = driver_.step(frames.size(), now_ns);
    take_outboxes(now_ns);
    if (filled_ > 0) next_ns = now_ns;
  }
  std::size_t count = 0;
  if (arp_reply_ && !frames.empty()) [[unlikely]] {
    leaving_arp_reply_ = *std::exchange(arp_reply_, std::nullopt);
    frames[count++] = {reinterpret_cast<const std::uint8_t*>(leaving_arp_reply_.data()),
                       leaving_arp_reply_.size()};
  }
  while (count < frames.size() && emptied_ < filled_) {
    Leaving& next = leaving_[emptied_];
    while (count < frames.size() && collected_ < next.datagrams.size()) {
      frames[count++] = frame_of(next.datagrams[collected_++], next);
    }
    if (collected_ < next.datagrams.size()) break;
    collected_ = 0;
    ++emptied_;
  }
  return count;
}

void MemoryLink::take_outboxes(std::uint64_t now_ns) {
  filled_ = emptied_ = 0;
  driver_.router().drain(now_ns, [this](Outbox& outbox, Address server) {
    if (outbox.size() == 0) return;
    if (filled_ == leaving_.size()) leaving_.emplace_back();
    Leaving& next = leaving_[filled_++];
    next.datagrams.clear();
    std::swap(next.datagrams, outbox);
    const auto mac = macs_.find(server.ip);
    next.server = {mac == macs_.end() ? usual_mac_ : mac->second, server.ip};
    next.port = server.port;
  });
}

txtriage_frame MemoryLink::frame_of(const Outbox::Datagram& datagram, const Leaving& to) const {
  std::byte* const start = datagram.bytes.data() - frame::kHeaderBytes;
  frame::write_headers(self_, kFirstPort + datagram.connection, to.server,
                       to.port + datagram.worker, datagram.bytes.size(), start);
  return {reinterpret_cast<const std::uint8_t*>(start),
          frame::kHeaderBytes + datagram.bytes.size()};
}

}  // namespace txtriage::client
