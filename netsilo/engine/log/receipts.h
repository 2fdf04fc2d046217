// The latest receipt under each key, as the log has told them.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "netsilo/database/database.h"
#include "netsilo/engine/log/format.h"

namespace txtriage::engine {

/// Workers only append receipts to the log. Whoever writes or replays the log keeps this.
class Receipts {
 public:
  struct Stored {
    ReceiptHeader header{};
    std::vector<std::byte> bytes;
  };

  /// Takes the receipt part of a group, in any order. Throws Damage.
  void apply(Bytes encoded);

  /// Erased ones are among them, until `forget_erased`.
  const std::unordered_map<std::uint64_t, Stored>& all() const { return stored_; }

  /// Safe between frames: what a later frame holds did not happen before this one's erasures.
  void forget_erased();

  std::vector<Receipt> to_vector() const;
  std::uint64_t highest_order() const { return highest_order_; }

 private:
  std::unordered_map<std::uint64_t, Stored> stored_;
  std::uint64_t highest_order_ = 0;
};

}  // namespace txtriage::engine
