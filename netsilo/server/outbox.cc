#include "netsilo/server/outbox.h"

namespace txtriage {
namespace {

using wire::SizeClass;

constexpr std::size_t kIpAndUdpBytes = 28;

/// Copies of a constant size compile to a few moves.
template <SizeClass kSize>
std::byte* copy_item(const std::byte* item, std::byte* out) {
  std::memcpy(out, item, wire::stride_bytes(kSize));
  return out + wire::stride_bytes(kSize);
}

}  // namespace

Outbox::Outbox(const Server& server, Transport& transport, WorkerStatistics& statistics)
    : server_(server),
      transport_(transport),
      statistics_(statistics),
      switch_peer_{server.options.switch_address.value_or(Address{})},
      buffer_(Transport::kBurst * wire::kMaxDatagramBytes) {
  releases_.reserve(Transport::kBurst);
  datagrams_.reserve(Transport::kBurst);
}

void Outbox::add_result(const wire::Result& result, Peer peer, bool batched) {
  const SizeClass size = wire::size_class_of(sizeof(wire::ResultHead) + result.bytes.size());
  if (batched && size <= server_.settings.max_result_class.load(std::memory_order_relaxed)) {
    Items& group = by_class_[static_cast<unsigned>(size)];
    if (group.count == group.items.size()) pack_results();
    Item& item = group.items[group.count++];
    wire::encode_result_item(result, item.size(), item.data());
    return;
  }
  for (std::size_t index = 0; index < wire::result_datagrams(result.bytes.size()); ++index) {
    add(peer, [&](std::byte* out) { return wire::encode_result(result, index, out); });
  }
}

void Outbox::add_release(const wire::BatchHeader& batch, Peer peer) {
  releases_.push_back({.queue = batch.queue, .token = batch.token});
  switch_peer_ = peer;
}

void Outbox::end_round() {
  releases_due_ = releases_.size();
  pack_results();
  for (const wire::BatchHeader& release : std::span(releases_).subspan(releases_packed_)) {
    add(switch_peer_, [&](std::byte* out) {
      return wire::store(out, wire::Preamble{.kind = wire::Kind::kRelease}, release) - out;
    });
  }
  releases_.clear();
  releases_due_ = releases_packed_ = 0;
}

/// A packet takes the stride of the largest result left, and smaller ones fill its spare places:
/// a packet costs far more than padding does.
void Outbox::pack_results() {
  unsigned left = by_class_[0].count + by_class_[1].count + by_class_[2].count;
  for (const SizeClass size : {SizeClass::kLarge, SizeClass::kMedium, SizeClass::kSmall}) {
    Items& group = by_class_[static_cast<unsigned>(size)];
    while (group.packed < group.count) {
      const unsigned count = std::min(left, results_per_packet(size));
      add(switch_peer_, [&](std::byte* out) { return encode_responses(size, count, out); });
      left -= count;
    }
    group.count = group.packed = 0;
  }
}

std::size_t Outbox::encode_responses(SizeClass size, unsigned count, std::byte* out) {
  const bool releases = releases_packed_ < releases_due_;
  wire::BatchHeader header = releases ? releases_[releases_packed_++] : wire::BatchHeader{};
  header.count = static_cast<std::uint8_t>(count);
  const wire::Preamble preamble{.kind = wire::Kind::kResponses,
                                .flags = releases ? wire::kFlagReleases : std::uint8_t{0},
                                .size_class = size};
  std::byte* end = wire::store(out, preamble, header);
  for (Items* group = &by_class_[static_cast<unsigned>(size)]; count > 0; --count) {
    while (group->packed == group->count) --group;
    const std::byte* const item = group->items[group->packed++].data();
    end = size == SizeClass::kLarge    ? copy_item<SizeClass::kLarge>(item, end)
          : size == SizeClass::kMedium ? copy_item<SizeClass::kMedium>(item, end)
                                       : copy_item<SizeClass::kSmall>(item, end);
  }
  return end - out;
}

unsigned Outbox::results_per_packet(SizeClass size) const {
  std::size_t room = server_.options.mtu - kIpAndUdpBytes;
  if (switch_peer_.rdma) {
    if (const auto ring = transport_.ring()) room = ring->path_mtu;
  }
  room -= sizeof(wire::Preamble) + sizeof(wire::BatchHeader);
  return std::min<std::size_t>(room / wire::stride_bytes(size),
                               server_.settings.max_results.load(std::memory_order_relaxed));
}

void Outbox::send() {
  if (datagrams_.empty()) return;
  const unsigned failed = transport_.send(datagrams_);
  statistics_.sent_packets.add(datagrams_.size() - failed);
  statistics_.send_errors.add(failed);
  datagrams_.clear();
  buffer_used_ = 0;
}

}  // namespace txtriage
