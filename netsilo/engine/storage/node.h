// One node of the tree, and the changes to it that need only its own lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "netsilo/engine/storage/tree.h"

namespace txtriage::engine {

/// A field that readers load while the lock's holder may be storing it.
template <class T>
class Published {
 public:
  T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }

 private:
  std::atomic<T> value_{};
};

/// In a leaf, slot i is the record of key i. In an inner node it is the child for the keys below
/// key i, and one more slot is the child for the rest.
struct alignas(kCacheLineBytes) Node {
  static constexpr unsigned kKeys = Tree::kKeysPerNode;
  static constexpr std::uint64_t kLockBit = 1;
  static constexpr std::uint64_t kVersionStep = 2;

  explicit Node(bool leaf) : is_leaf(leaf) {}

  std::atomic<std::uint64_t> version{0};
  Published<std::uint32_t> count;
  std::uint16_t after_last_insert = 0;
  const bool is_leaf;
  std::array<Published<Key>, kKeys> keys;
  std::array<Published<void*>, kKeys + 1> slots;

  bool full() const { return count.get() == kKeys; }
  Record* record(unsigned position) const { return static_cast<Record*>(slots[position].get()); }
  Node* child(unsigned position) const { return static_cast<Node*>(slots[position].get()); }

  std::uint64_t unlocked_version() const {
    for (Backoff backoff;; backoff.wait()) {
      const std::uint64_t seen = version.load();
      if (!(seen & kLockBit)) return seen;
    }
  }

  bool still(std::uint64_t seen) const { return version.load() == seen; }
  bool try_lock(std::uint64_t seen) {
    return version.compare_exchange_strong(seen, seen | kLockBit);
  }
  void unlock_unchanged() { version.store(version.load() - kLockBit, std::memory_order_release); }
  void unlock() {
    version.store(version.load() - kLockBit + kVersionStep, std::memory_order_release);
  }

  /// How many of the first `size` keys satisfy `before`. It has no branch to mispredict.
  template <class Before>
  unsigned partition_point(unsigned size, Before before) const {
    if (size == 0) return 0;
    unsigned base = 0;
    while (size > 1) {
      const unsigned half = size / 2;
      base += before(keys[base + half - 1].get()) ? half : 0;
      size -= half;
    }
    return base + (before(keys[base].get()) ? 1 : 0);
  }

  unsigned lower_bound(Key key, unsigned size) const {
    return partition_point(size, [key](Key other) { return other < key; });
  }

  unsigned upper_bound(Key key, unsigned size) const {
    return partition_point(size, [key](Key other) { return other <= key; });
  }

  /// In an inner node, `slot` becomes the child to the right of `key`.
  void insert_at(unsigned position, Key key, void* slot) {
    const unsigned size = count.get();
    const unsigned shift = is_leaf ? 0 : 1;
    for (unsigned i = size; i > position; --i) {
      keys[i].set(keys[i - 1].get());
      slots[i + shift].set(slots[i + shift - 1].get());
    }
    keys[position].set(key);
    slots[position + shift].set(slot);
    count.set(size + 1);
    after_last_insert = static_cast<std::uint16_t>(position + 1);
  }

  /// In an inner node, a neighbour takes over the range of the removed child.
  void remove_slot(unsigned position) {
    const unsigned size = count.get();
    const unsigned slot_count = is_leaf ? size : size + 1;
    for (unsigned i = position; i + 1 < size; ++i) keys[i].set(keys[i + 1].get());
    for (unsigned i = position; i + 1 < slot_count; ++i) slots[i].set(slots[i + 1].get());
    count.set(size - 1);
  }

  /// Moves the upper part of a full node to an empty one, to make room for `key`. Returns the
  /// lowest key of the sibling's range.
  Key split(Key key, Node& sibling) {
    unsigned kept = kKeys / 2;
    // Keys that arrive in order would leave every leaf half empty, so split where they arrive.
    if (const unsigned position = lower_bound(key, kKeys);
        is_leaf && position > kept && position == after_last_insert) {
      kept = position;
    }
    const Key separator = kept < kKeys ? keys[kept].get() : key;
    const unsigned first_moved = is_leaf ? kept : kept + 1;
    const unsigned slot_count = is_leaf ? kKeys : kKeys + 1;
    for (unsigned i = first_moved; i < kKeys; ++i) sibling.keys[i - first_moved].set(keys[i].get());
    for (unsigned i = first_moved; i < slot_count; ++i) {
      sibling.slots[i - first_moved].set(slots[i].get());
    }
    sibling.count.set(kKeys - first_moved);
    count.set(kept);
    return separator;
  }
};
static_assert(sizeof(Node) == 8 * kCacheLineBytes);

}  // namespace txtriage::engine
