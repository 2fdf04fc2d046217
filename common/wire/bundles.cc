#include "wire/bundles.h"

namespace txtriage::wire {
namespace {

bool sound(const BundledRequest& request) { return request.length <= kMaxArgumentBytes; }
bool sound(const BundledResult& result) { return result.status <= Status::kUnknown; }

template <typename Head>
std::optional<Bundle<Head>> parse_items(Kind kind, Bytes datagram) {
  if (datagram.size() < kBundleItemsOffset || kind_of(datagram) != kind) return std::nullopt;
  const Bundle<Head> bundle{load<BundleHeader>(datagram.data() + sizeof(Preamble)),
                            datagram.subspan(kBundleItemsOffset)};
  if (bundle.header.count == 0 || bundle.header.count > kMaxBundle) return std::nullopt;
  Bytes rest = bundle.items;
  for (unsigned left = bundle.header.count; left > 0; --left) {
    if (rest.size() < sizeof(Head)) return std::nullopt;
    const auto head = load<Head>(rest.data());
    if (!sound(head) || sizeof head + head.length > rest.size()) return std::nullopt;
    rest = rest.subspan(sizeof head + head.length);
  }
  return rest.empty() ? std::optional(bundle) : std::nullopt;
}

}  // namespace

std::optional<Bundle<BundledRequest>> parse_bundle(Bytes datagram) {
  return parse_items<BundledRequest>(Kind::kBundle, datagram);
}

std::optional<Bundle<BundledResult>> parse_bundled_results(Bytes datagram) {
  return parse_items<BundledResult>(Kind::kBundledResults, datagram);
}

}  // namespace txtriage::wire
