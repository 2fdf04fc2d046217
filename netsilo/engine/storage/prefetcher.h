// Loads rows into the cache ahead of the calls that will use them.
#pragma once

#include <array>

#include "netsilo/engine/storage/store.h"

namespace txtriage::engine {

/// A row of a hash table is two trips to memory away. So its bucket is asked for first, and the row
/// a few prefetches later, when the bucket has come.
class Prefetcher {
 public:
  void start(const Store& store, Key key) {
    store.prefetch(key);
    if (store.layout != Layout::kHash) return;
    if (started_ - finished_ == under_way_.size()) finish_oldest();
    under_way_[started_++ % under_way_.size()] = {&store, key};
  }

  /// For when no further prefetch will come.
  void finish() {
    while (finished_ != started_) finish_oldest();
  }

 private:
  struct Row {
    const Store* store;
    Key key;
  };

  void finish_oldest() {
    const auto [store, key] = under_way_[finished_++ % under_way_.size()];
    store->prefetch_hashed_row(key);
  }

  std::array<Row, 6> under_way_{};
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace txtriage::engine
