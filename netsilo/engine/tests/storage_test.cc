#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

#include "netsilo/engine/storage/store.h"

namespace txtriage::engine {
namespace {

constexpr unsigned kUsers = 3;

/// One thread's use of a store. Records stay absent, so that any of them can be unlinked.
struct User {
  User(Storage& shared, unsigned number)
      : storage(shared), store(shared.stores[0]), heap(shared.arena, shared.epochs), id(number) {
    storage.epochs.enter(id);
  }
  ~User() { storage.epochs.leave(id); }

  Record* add(Key key) { return store.find_or_add(key, finger, scanned, heap); }
  Record* find(Key key) { return store.find(key, finger); }
  void erase(Key key) { store.unlink_if_absent(key, 1, heap); }

  std::vector<Key> scan(Range range) {
    std::vector<Key> keys;
    store.scan(
        range, finger, [] { return true; },
        [&](Key key, Record&) {
          keys.push_back(key);
          return true;
        });
    return keys;
  }

  void reclaim() {
    finger = {};
    storage.epochs.leave(id);
    storage.epochs.advance();
    heap.collect(storage.epochs.settle());
    storage.epochs.enter(id);
  }

  Storage& storage;
  Store& store;
  Heap heap;
  const unsigned id;
  Finger finger;
  LeafSet scanned;
};

class IndexTest : public testing::TestWithParam<Layout> {
 protected:
  static Schema one_table() {
    Schema schema;
    schema.table<std::uint64_t>({.name = "table", .layout = GetParam()});
    return schema;
  }

  static bool ordered() { return GetParam() == Layout::kOrdered; }

  Storage storage_{one_table(), kUsers, std::size_t{256} << 20};
};

std::vector<Key> keys_between(const std::map<Key, Record*>& model, Range range) {
  std::vector<Key> keys;
  for (auto it = model.lower_bound(range.first); it != model.end() && it->first <= range.last;
       ++it) {
    keys.push_back(it->first);
  }
  if (range.descending) std::ranges::reverse(keys);
  return keys;
}

TEST_P(IndexTest, AgreesWithStdMapOnRandomOperations) {
  User user(storage_, 0);
  std::map<Key, Record*> model;
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    // Rounds alternate between growing and shrinking, and between scattered and rising keys. The
    // keys straddle the wrap from the highest to 0.
    const unsigned insert_percent = seed % 2 == 0 ? 70 : 5;
    for (unsigned step = 0; step < 40'000; ++step) {
      const Key key = (seed % 4 < 2 ? random() % 20'000 : step / 2) - Key{10'000};
      if (random() % 100 < insert_percent) {
        Record* record = user.add(key);
        ASSERT_EQ(model.try_emplace(key, record).first->second, record);
      } else {
        ASSERT_EQ(user.find(key), model.contains(key) ? model[key] : nullptr);
        user.erase(key);
        model.erase(key);
      }
      if (step % 100 != 0) continue;
      user.reclaim();
      const Range range{key, key + random() % 500, random() % 2 == 0};
      if (ordered()) {
        ASSERT_EQ(user.scan(range), keys_between(model, range));
      }
    }

    std::map<Key, Record*> visited;
    for (std::optional<std::uint64_t> cursor = 0; cursor;) {
      cursor = user.store.visit_part(*cursor, [&](Key key, Record& it) { visited[key] = &it; });
    }
    ASSERT_TRUE(visited == model);
  }
}

TEST_P(IndexTest, ThreadsThatShareNodesEachKeepTheirOwnKeys) {
  const auto work = [&](unsigned id) {
    User user(storage_, id);
    std::mt19937_64 random(id);
    std::map<Key, Record*> mine;
    for (unsigned step = 0; step < 100'000; ++step) {
      const Key key = random() % 1500 * kUsers + id;
      ASSERT_EQ(user.find(key), mine.contains(key) ? mine[key] : nullptr);
      if (step / 12'500 % 2 == 0) {
        mine[key] = user.add(key);
      } else {
        user.erase(key);
        mine.erase(key);
      }
      if (step % 50 != 0) continue;
      user.reclaim();
      if (!ordered()) continue;
      const Range range{key, key + 300, step % 100 == 0};
      std::vector<Key> found = user.scan(range);
      std::erase_if(found, [&](Key other) { return other % kUsers != id; });
      ASSERT_EQ(found, keys_between(mine, range));
    }
  };
  std::vector<std::jthread> threads;
  for (unsigned id = 0; id < kUsers; ++id) threads.emplace_back(work, id);
}

TEST_P(IndexTest, AQueueOfKeysNeedsNoMoreMemoryAsItMovesOn) {
  User user(storage_, 0);
  std::size_t settled_bytes = 0;
  for (Key key = 0; key < 400'000; ++key) {
    ASSERT_NE(user.add(key + 1000), nullptr);
    user.erase(key);
    if (key % 100 == 0) user.reclaim();
    if (key == 100'000) settled_bytes = storage_.arena.used_bytes();
  }
  EXPECT_LE(storage_.arena.used_bytes(), settled_bytes + settled_bytes / 2);
}

INSTANTIATE_TEST_SUITE_P(Layouts, IndexTest, testing::Values(Layout::kOrdered, Layout::kHash),
                         [](const auto& it) {
                           return it.param == Layout::kHash ? "Hash" : "Tree";
                         });

TEST(HeapTest, WhatOneThreadFreesAnotherAllocates) {
  Arena arena(std::size_t{1} << 20);
  const Epochs epochs(2, false);
  Heap producer(arena, epochs);
  Heap consumer(arena, epochs);
  for (unsigned i = 0; i < 100'000; ++i) {
    void* block = producer.allocate(200);
    ASSERT_NE(block, nullptr);
    consumer.release(block, 200);
  }
}

TEST(HeapTest, ARetiredBlockIsNotReusedWhileAReaderMayHoldIt) {
  Arena arena(std::size_t{1} << 20);
  Epochs epochs(1, false);
  Heap heap(arena, epochs);
  const auto allocate_later = [&] {
    epochs.advance(100);
    epochs.settle();
    heap.collect(epochs.horizon());
    return heap.allocate(64);
  };
  void* block = heap.allocate(64);
  epochs.enter(0);
  heap.retire(block, 64);
  EXPECT_NE(allocate_later(), block);
  epochs.leave(0);
  EXPECT_EQ(allocate_later(), block);
}

}  // namespace
}  // namespace txtriage::engine
