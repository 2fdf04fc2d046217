#include "netsilo/server/responses.h"

namespace txtriage {
namespace {

using wire::SizeClass;

constexpr std::size_t kResponsesHeadBytes = sizeof(wire::Preamble) + sizeof(wire::BatchHeader);

/// Copies of a constant size compile to a few moves.
template <SizeClass kSize>
std::byte* copy_item(const std::byte* item, std::byte* out) {
  std::memcpy(out, item, wire::stride_bytes(kSize));
  return out + wire::stride_bytes(kSize);
}

}  // namespace

Responses::Responses(const Server& server, Transport& transport, SendBuffer& buffer)
    : server_(server),
      transport_(transport),
      buffer_(buffer),
      switch_peer_{server.options.switch_address.value_or(Address{})} {
  releases_.reserve(Transport::kBurst);
}

bool Responses::add(const wire::Result& result) {
  const SizeClass size = wire::size_class_of(sizeof(wire::ResultHead) + result.bytes.size());
  if (size == SizeClass::kOversize) return add_wide(result);
  if (size > server_.settings.max_result_class.load(std::memory_order_relaxed)) return false;
  Items& group = by_class_[static_cast<unsigned>(size)];
  if (group.count == group.items.size()) pack_narrow();
  Item& item = group.items[group.count++];
  wire::encode_result_item(result, item.size(), item.data());
  return true;
}

bool Responses::add_wide(const wire::Result& result) {
  if (result.bytes.size() > wire::kFragmentBytes) return false;
  const SizeClass size = wire::wide_class_of(sizeof(wire::ResultHead) +
                                             sizeof(wire::FragmentHeader) + result.bytes.size());
  if (!buffer_.is_open(wide_.draft) || size > wide_.preamble.size_class ||
      wide_.header.count == wide_.capacity) {
    if (size > server_.settings.max_result_class.load(std::memory_order_relaxed)) return false;
    const unsigned capacity = results_per_packet(size);
    if (capacity < 2) return false;
    wide_ = {{}, nullptr, {.kind = wire::Kind::kResponses, .size_class = size}, {}, capacity};
    wide_.draft = buffer_.add(switch_peer_, [&](std::byte* out) {
      wide_.start = out;
      return kResponsesHeadBytes;
    });
  }
  const std::size_t stride = wire::stride_bytes(wide_.preamble.size_class);
  const std::size_t offset = kResponsesHeadBytes + wide_.header.count++ * stride;
  wire::encode_wide_result_item(result, stride, wide_.start + offset);
  wire::store(wide_.start, wide_.preamble, wide_.header);
  buffer_.resize_last(offset + stride);
  return true;
}

void Responses::add_release(const wire::BatchHeader& batch, const Peer& peer) {
  releases_.push_back({.queue = batch.queue, .token = batch.token});
  switch_peer_ = peer;
}

void Responses::end_round() {
  releases_due_ = releases_.size();
  if (buffer_.is_open(wide_.draft) && wide_.preamble.flags == 0) {
    take_release(wide_.preamble, wide_.header);
    wire::store(wide_.start, wide_.preamble, wide_.header);
  }
  pack_narrow();
  for (const wire::BatchHeader& release : std::span(releases_).subspan(releases_packed_)) {
    buffer_.add(switch_peer_, [&](std::byte* out) {
      return wire::store(out, wire::Preamble{.kind = wire::Kind::kRelease}, release) - out;
    });
  }
  releases_.clear();
  releases_due_ = releases_packed_ = 0;
}

/// A packet takes the stride of the largest result left, and smaller ones fill its spare places:
/// a packet costs far more than padding does.
void Responses::pack_narrow() {
  unsigned left = by_class_[0].count + by_class_[1].count + by_class_[2].count;
  for (const SizeClass size : {SizeClass::kLarge, SizeClass::kMedium, SizeClass::kSmall}) {
    Items& group = by_class_[static_cast<unsigned>(size)];
    while (group.packed < group.count) {
      const unsigned count = std::min(left, results_per_packet(size));
      buffer_.add(switch_peer_, [&](std::byte* out) { return encode_narrow(size, count, out); });
      left -= count;
    }
    group.count = group.packed = 0;
  }
}

std::size_t Responses::encode_narrow(SizeClass size, unsigned count, std::byte* out) {
  wire::Preamble preamble{.kind = wire::Kind::kResponses, .size_class = size};
  wire::BatchHeader header{.count = static_cast<std::uint8_t>(count)};
  take_release(preamble, header);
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

/// Lets a packet of responses carry the next release that is due, if there is one.
void Responses::take_release(wire::Preamble& preamble, wire::BatchHeader& header) {
  if (releases_packed_ == releases_due_) return;
  const wire::BatchHeader& release = releases_[releases_packed_++];
  preamble.flags = wire::kFlagReleases;
  header.queue = release.queue;
  header.token = release.token;
}

unsigned Responses::results_per_packet(SizeClass size) const {
  std::size_t room = server_.room_bytes();
  if (switch_peer_.rdma) {
    if (const auto ring = transport_.ring()) room = ring->path_mtu;
  }
  return std::min<std::size_t>((room - kResponsesHeadBytes) / wire::stride_bytes(size),
                               server_.settings.max_results.load(std::memory_order_relaxed));
}

}  // namespace txtriage
