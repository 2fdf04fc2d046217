// Writes and reads bundles: requests or results of one connection, packed without strides.
#pragma once

#include "wire/messages.h"

namespace txtriage::wire {

inline constexpr std::size_t kBundleItemsOffset = sizeof(Preamble) + sizeof(BundleHeader);

/// Fills one bundle, or one packet of bundled results. It is a whole datagram after every step.
class BundleWriter {
 public:
  BundleWriter() = default;

  /// `out` has `room` bytes. The header's count is the writer's to keep.
  BundleWriter(Kind kind, const BundleHeader& header, std::byte* out, std::size_t room)
      : start_(out),
        end_(store(out, Preamble{.kind = kind, .size_class = SizeClass::kOversize}, header)),
        limit_(out + room) {}

  /// These return false, and write nothing, if the bundle is too full.
  bool add(std::uint32_t sequence, std::uint8_t type, std::uint8_t priority, Bytes arguments) {
    return append(BundledRequest{sequence, type, priority, length_of(arguments)}, arguments);
  }
  bool add(const Result& result) {
    return append(BundledResult{result.id.sequence, result.status, length_of(result.bytes)},
                  result.bytes);
  }

  std::size_t bytes() const { return end_ - start_; }

 private:
  static Big16 length_of(Bytes body) { return static_cast<std::uint16_t>(body.size()); }

  template <typename Head>
  bool append(const Head& head, Bytes body) {
    if (count_ == kMaxBundle || sizeof head + body.size() > std::size_t(limit_ - end_))
      return false;
    end_ = std::copy(body.begin(), body.end(), store(end_, head));
    store(start_ + sizeof(Preamble) + offsetof(BundleHeader, count), ++count_);
    return true;
  }

  std::byte* start_ = nullptr;
  std::byte* end_ = nullptr;
  std::byte* limit_ = nullptr;
  std::uint8_t count_ = 0;
};

/// A bundle whose items are known to fill it exactly.
template <typename Head>
struct Bundle {
  BundleHeader header;
  Bytes items;

  /// Calls `visit(const Head&, Bytes body)` for each item.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (Bytes rest = items; !rest.empty();) {
      const auto head = load<Head>(rest.data());
      visit(head, rest.subspan(sizeof head, head.length));
      rest = rest.subspan(sizeof head + head.length);
    }
  }
};

std::optional<Bundle<BundledRequest>> parse_bundle(Bytes datagram);
std::optional<Bundle<BundledResult>> parse_bundled_results(Bytes datagram);

}  // namespace txtriage::wire
