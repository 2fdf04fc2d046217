#include "netsilo/engine/storage/tree.h"

#include <algorithm>
#include <new>

#include "netsilo/engine/storage/node.h"

namespace txtriage::engine {

/// The nodes from the root to a leaf. Each level takes 15 splits of the one below, so 16 is plenty.
struct Tree::Path {
  struct Step {
    Node* node;
    std::uint64_t version;
    unsigned child;
  };

  unsigned length = 0;
  std::array<Step, 16> steps;

  /// Locks the steps from `first` to `last`, or none if one has changed since the descent.
  bool try_lock(unsigned first, unsigned last) const {
    for (unsigned i = first; i <= last; ++i) {
      if (steps[i].node->try_lock(steps[i].version)) continue;
      while (i > first) steps[--i].node->unlock_unchanged();
      return false;
    }
    return true;
  }

  void unlock(unsigned first, unsigned last) const {
    for (unsigned i = first; i <= last; ++i) steps[i].node->unlock();
  }
};

namespace {

void prefetch(const Node* node) {
  for (std::size_t offset = 0; offset < sizeof(Node); offset += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(node) + offset);
  }
}

}  // namespace

bool LeafSet::unchanged() const {
  return std::ranges::all_of(leaves_,
                             [](const Seen& seen) { return seen.leaf->still(seen.version); });
}

void LeafSet::follow(const Node* leaf, std::uint64_t old_version, const Node* sibling) {
  bool scanned = false;
  for (Seen& seen : leaves_) {
    if (seen.leaf != leaf || seen.version != old_version) continue;
    seen.version += Node::kVersionStep;
    scanned = true;
  }
  if (scanned && sibling != nullptr) leaves_.push_back({sibling, 0});
}

Tree::Tree(Arena& arena) {
  void* memory = arena.take(sizeof(Node));
  if (memory == nullptr) arena.throw_exhausted();
  root_.store(new (memory) Node(true));
}

bool Tree::try_descend(Key key, Finger& finger, Path& path) const {
  Node* node = root_.load();
  std::uint64_t version = node->unlocked_version();
  if (node != root_.load()) return false;

  Key low = 0;
  Key high = UINT64_MAX;
  path.length = 0;
  while (!node->is_leaf) {
    const unsigned count = node->count.get();
    const unsigned position = node->upper_bound(key, count);
    if (position > 0) low = node->keys[position - 1].get();
    if (position < count) high = node->keys[position].get() - 1;
    Node* child = node->child(position);
    // The first check makes the pointer safe to follow. The second shows that the child had not
    // been split or removed when we read its version.
    if (!node->still(version)) return false;
    prefetch(child);
    const std::uint64_t child_version = child->unlocked_version();
    if (!node->still(version)) return false;

    path.steps[path.length++] = {node, version, position};
    node = child;
    version = child_version;
  }
  path.steps[path.length++] = {node, version, 0};
  finger = {this, node, version, low, high};
  return true;
}

void Tree::descend(Key key, Finger& finger, Path& path) const {
  while (!try_descend(key, finger, path)) {
  }
}

void Tree::reach(Key key, Finger& finger) const {
  if (finger.tree == this && finger.low <= key && key <= finger.high &&
      finger.leaf->still(finger.version)) {
    return;
  }
  Path path;
  descend(key, finger, path);
}

Record* Tree::find(Key key, Finger& finger) const {
  while (true) {
    reach(key, finger);
    const Node& leaf = *finger.leaf;
    const unsigned count = leaf.count.get();
    const unsigned position = leaf.lower_bound(key, count);
    const bool found = position < count && leaf.keys[position].get() == key;
    Record* record = found ? leaf.record(position) : nullptr;
    if (leaf.still(finger.version)) return record;
  }
}

void Tree::slice(Key key, Key first, Key last, Finger& finger, Slice& slice) const {
  do {
    reach(key, finger);
    const Node& leaf = *finger.leaf;
    const unsigned count = leaf.count.get();
    // The leaf may have taken over a neighbour's range, which the scan visits separately.
    const unsigned begin = leaf.lower_bound(std::max(first, finger.low), count);
    const unsigned end = leaf.upper_bound(std::min(last, finger.high), count);
    slice.count = 0;
    for (unsigned i = begin; i < end; ++i, ++slice.count) {
      slice.keys[slice.count] = leaf.keys[i].get();
      slice.records[slice.count] = leaf.record(i);
      __builtin_prefetch(slice.records[slice.count]);
    }
  } while (!finger.leaf->still(finger.version));
}

Record* Tree::insert(Key key, Record* record, Finger& finger, LeafSet& scanned, Heap& heap) {
  while (true) {
    reach(key, finger);
    Node& leaf = *finger.leaf;
    const unsigned count = leaf.count.get();
    const unsigned position = leaf.lower_bound(key, count);
    if (position < count && leaf.keys[position].get() == key) {
      Record* existing = leaf.record(position);
      if (leaf.still(finger.version)) return existing;
    } else if (count == Node::kKeys) {
      if (!make_room(key, scanned, heap)) return nullptr;
    } else if (leaf.try_lock(finger.version)) {
      leaf.insert_at(position, key, record);
      leaf.unlock();
      scanned.follow(&leaf, finger.version);
      finger.version += Node::kVersionStep;
      return record;
    }
  }
}

// Splits at most one node on the way to `key`: the lowest whose parent has room. The caller comes
// back until the leaf has room. Returns false without memory.
bool Tree::make_room(Key key, LeafSet& scanned, Heap& heap) {
  Finger finger;
  Path path;
  descend(key, finger, path);
  unsigned level = path.length - 1;
  if (!path.steps[level].node->full()) return true;
  while (level > 0 && path.steps[level - 1].node->full()) --level;
  const Path::Step& step = path.steps[level];
  const unsigned top = level > 0 ? level - 1 : 0;

  void* sibling_memory = heap.allocate(sizeof(Node));
  void* root_memory = level == 0 ? heap.allocate(sizeof(Node)) : nullptr;
  const bool allocated = sibling_memory != nullptr && (level > 0 || root_memory != nullptr);
  if (!allocated || !path.try_lock(top, level)) {
    if (sibling_memory != nullptr) heap.release(sibling_memory, sizeof(Node));
    if (root_memory != nullptr) heap.release(root_memory, sizeof(Node));
    return allocated;
  }

  Node* sibling = new (sibling_memory) Node(step.node->is_leaf);
  const Key separator = step.node->split(key, *sibling);
  if (level > 0) {
    path.steps[top].node->insert_at(path.steps[top].child, separator, sibling);
  } else {
    Node* root = new (root_memory) Node(false);
    root->slots[0].set(step.node);
    root->insert_at(0, separator, sibling);
    root_.store(root);
  }
  path.unlock(top, level);
  scanned.follow(step.node, step.version, sibling);
  return true;
}

void Tree::erase(Key key, Heap& heap) {
  while (true) {
    Finger finger;
    Path path;
    descend(key, finger, path);
    Node& leaf = *finger.leaf;
    const unsigned count = leaf.count.get();
    const unsigned position = leaf.lower_bound(key, count);
    if (position == count || leaf.keys[position].get() != key) {
      if (leaf.still(finger.version)) return;
    } else if (count == 1 && try_remove_leaf(path, heap)) {
      return;
    } else if (count > 1 && leaf.try_lock(finger.version)) {
      leaf.remove_slot(position);
      leaf.unlock();
      return;
    }
  }
}

// Removes a leaf's last key, and with it the leaf and every ancestor that has no other child.
bool Tree::try_remove_leaf(const Path& path, Heap& heap) {
  const unsigned last = path.length - 1;
  unsigned first_removed = last;
  while (first_removed > 0 && path.steps[first_removed - 1].node->count.get() == 0) --first_removed;
  const unsigned top = first_removed > 0 ? first_removed - 1 : 0;
  if (!path.try_lock(top, last)) return false;

  const bool only_leaf = first_removed == 0;
  const Path::Step& shrinking = path.steps[only_leaf ? last : top];
  shrinking.node->remove_slot(shrinking.child);
  path.unlock(top, last);
  if (only_leaf) return true;
  for (unsigned i = first_removed; i <= last; ++i) heap.retire(path.steps[i].node, sizeof(Node));
  return true;
}

}  // namespace txtriage::engine
