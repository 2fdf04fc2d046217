#include "netsilo/engine/log/receipts.h"

#include <algorithm>

namespace txtriage::engine {

void Receipts::apply(Bytes encoded) {
  if (encoded.empty()) return;
  Reader reader(encoded);
  const auto header = reader.take<ReceiptHeader>();
  if (header.outcome > static_cast<std::uint8_t>(Outcome::kOutOfResources) || header.order == 0 ||
      header.order > INT64_MAX) {
    throw Damage("a receipt is malformed");
  }
  highest_order_ = std::max(highest_order_, std::uint64_t{header.order});
  Stored& stored = stored_[std::uint64_t{header.key}];
  if (header.order <= stored.header.order) return;
  stored.header = header;
  stored.bytes.assign(reader.rest().begin(), reader.rest().end());
}

void Receipts::forget_erased() {
  std::erase_if(stored_, [](const auto& entry) { return entry.second.header.erased != 0; });
}

std::vector<Receipt> Receipts::to_vector() const {
  std::vector<Receipt> receipts;
  for (const auto& [key, stored] : stored_) {
    if (stored.header.erased != 0) continue;
    receipts.push_back({key, stored.header.identity, Outcome{stored.header.outcome}, stored.bytes});
  }
  std::ranges::sort(receipts, {}, &Receipt::key);
  return receipts;
}

}  // namespace txtriage::engine
