// A concurrent B+-tree from keys to records, by optimistic lock coupling.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "netsilo/engine/storage/memory.h"
#include "netsilo/engine/storage/record.h"

namespace txtriage::engine {

struct Node;
class Tree;

/// A leaf as it was at one moment. While its version lasts it holds all keys from `low` to `high`,
/// so the next operation on such a key can start there. Valid only within one `Epochs::enter`.
struct Finger {
  const Tree* tree = nullptr;
  Node* leaf = nullptr;
  std::uint64_t version = 0;
  Key low = 0;
  Key high = 0;
};

/// The leaves that a transaction has scanned. If none has changed, no key has appeared in them.
class LeafSet {
 public:
  void add(const Finger& finger) { leaves_.push_back({finger.leaf, finger.version}); }
  void clear() { leaves_.clear(); }
  std::size_t size() const { return leaves_.size(); }
  bool unchanged() const;

  /// Excuses the transaction's own insert, or its own split of `leaf` into it and `sibling`.
  void follow(const Node* leaf, std::uint64_t old_version, const Node* sibling = nullptr);

 private:
  struct Seen {
    const Node* leaf;
    std::uint64_t version;
  };

  std::vector<Seen> leaves_;
};

/// Readers write nothing: they check each node's version after reading it. Leaves have no links,
/// so a scan descends again from where the last leaf's range ended. Nodes never merge, and an empty
/// one is removed. Hence a node's range shrinks only when it splits, which changes its version.
class Tree {
 public:
  static constexpr unsigned kKeysPerNode = 30;

  /// A copy of the part of one leaf that lies in a range.
  struct Slice {
    unsigned count = 0;
    std::array<Key, kKeysPerNode> keys;
    std::array<Record*, kKeysPerNode> records;
  };

  explicit Tree(Arena& arena);

  Record* find(Key key, Finger& finger) const;

  /// Returns the record that `key` has afterwards, which may be an older one. Null without memory.
  Record* insert(Key key, Record* record, Finger& finger, LeafSet& scanned, Heap& heap);

  /// Does nothing if there is no such key.
  void erase(Key key, Heap& heap);

  /// Copies the keys from `first` to `last` out of the leaf that covers `key`.
  void slice(Key key, Key first, Key last, Finger& finger, Slice& slice) const;

 private:
  struct Path;

  bool try_descend(Key key, Finger& finger, Path& path) const;
  void descend(Key key, Finger& finger, Path& path) const;
  void reach(Key key, Finger& finger) const;
  bool make_room(Key key, LeafSet& scanned, Heap& heap);
  static bool try_remove_leaf(const Path& path, Heap& heap);

  std::atomic<Node*> root_;
};

}  // namespace txtriage::engine
