#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "netsilo/engine/tests/rig.h"

namespace txtriage::engine {
namespace {

using enum Outcome;
using Keys = std::vector<Key>;

constexpr std::array kLayoutNames = {"Dense", "Hash", "Tree"};
const Values kLoaded = {{10, 10}, {20, 20}, {30, 30}};

class LayoutTest : public testing::TestWithParam<Layout> {
 protected:
  /// Runs `mine`, and before it commits, commits `theirs` on another worker.
  Outcome race(const std::function<void(Transaction&)>& mine,
               const std::function<void(Transaction&)>& theirs) {
    return rig_.run(0, [&](Transaction& transaction) {
      mine(transaction);
      EXPECT_EQ(rig_.run(1, theirs), kCommitted);
    });
  }

  Rig rig_;
  const Table<Item> table_ =
      std::array{rig_.dense, rig_.hashed, rig_.ordered}[static_cast<std::size_t>(GetParam())];
};

TEST_P(LayoutTest, ATransactionSeesItsOwnWrites) {
  const auto body = [&](Transaction& transaction) {
    transaction.update(table_, 10)->value = 11;
    EXPECT_EQ(transaction.get(table_, 10)->value, 11U);
    EXPECT_EQ(transaction.get(table_, 5), nullptr);
    transaction.insert(table_, 5)->value = 6;
    EXPECT_EQ(transaction.insert(table_, 5), nullptr);
    EXPECT_EQ(transaction.insert(table_, 30), nullptr);
    EXPECT_TRUE(transaction.erase(table_, 20));
    EXPECT_FALSE(transaction.erase(table_, 20));
    EXPECT_EQ(transaction.update(table_, 20), nullptr);
    EXPECT_TRUE(transaction.erase(table_, 30));
    transaction.insert(table_, 30)->value += 1;
  };
  EXPECT_EQ(rig_.run(0, body), kCommitted);
  EXPECT_EQ(rig_.values(table_), (Values{{5, 6}, {10, 11}, {30, 1}}));
}

TEST_P(LayoutTest, ARollbackChangesNothingAndKeepsItsResult) {
  const Execution execution = rig_.execute(0, [&](Transaction& transaction, Reply& reply) {
    set(transaction, table_, 5, 1);
    set(transaction, table_, 10, 1);
    transaction.erase(table_, 20);
    reply.add(std::uint32_t{7});
    return kRolledBack;
  });
  EXPECT_EQ(execution.outcome, kRolledBack);
  EXPECT_EQ(execution.result_bytes, 4U);
  EXPECT_EQ(rig_.values(table_), kLoaded);
}

TEST_P(LayoutTest, AReadOrUpdateOfARowThatHasChangedConflicts) {
  const auto change = [&](Transaction& it) { set(it, table_, 10, 1); };
  EXPECT_EQ(race([&](Transaction& it) { it.get(table_, 10); }, change), kConflict);
  EXPECT_EQ(race([&](Transaction& it) { it.update(table_, 10); }, change), kConflict);
  EXPECT_EQ(race([&](Transaction& it) { it.update(table_, 20); }, change), kCommitted);
  EXPECT_EQ(race([&](Transaction& it) { set(it, table_, 10, 2); }, change), kCommitted);
  EXPECT_EQ(rig_.values(table_)[10], 2U);
}

TEST_P(LayoutTest, AKeyThatWasMissingMustStillBe) {
  EXPECT_EQ(race([&](Transaction& it) { it.get(table_, 5); },
                 [&](Transaction& it) { it.insert(table_, 5); }),
            kConflict);
  EXPECT_EQ(race([&](Transaction& it) { it.get(table_, 6); },
                 [&](Transaction& it) { it.insert(table_, 7); }),
            kCommitted);
}

TEST_P(LayoutTest, OfTwoInsertsOfOneKeyOnlyTheFirstCommits) {
  EXPECT_EQ(race([&](Transaction& it) { it.insert(table_, 5)->value = 1; },
                 [&](Transaction& it) { it.insert(table_, 5)->value = 2; }),
            kConflict);
  EXPECT_EQ(rig_.values(table_)[5], 2U);
}

INSTANTIATE_TEST_SUITE_P(Layouts, LayoutTest,
                         testing::Values(Layout::kDense, Layout::kHash, Layout::kOrdered),
                         [](const auto& it) { return kLayoutNames[it.index]; });

TEST(ScanTest, SeesOwnWritesInEitherDirectionAndSurvivesOwnSplits) {
  Rig rig;
  const auto body = [&](Transaction& transaction) {
    EXPECT_EQ(keys_in(transaction, rig.ordered), (Keys{10, 20, 30}));
    for (Key key = 100; key < 400; ++key) transaction.insert(rig.ordered, key);
    transaction.erase(rig.ordered, 20);
    EXPECT_EQ(keys_in(transaction, rig.ordered, {10, 101}), (Keys{10, 30, 100, 101}));
    EXPECT_EQ(keys_in(transaction, rig.ordered, {11, 100, true}), (Keys{100, 30}));
  };
  EXPECT_EQ(rig.run(0, body), kCommitted);
}

TEST(ScanTest, APhantomConflictsAlsoInALeafThatTheScannerSplitOff) {
  Rig rig;
  const auto body = [&](Transaction& transaction) {
    keys_in(transaction, rig.ordered);
    for (Key key = 100; key < 400; ++key) transaction.insert(rig.ordered, key);
    rig.run(1, [&](Transaction& other) { other.insert(rig.ordered, 1000); });
  };
  EXPECT_EQ(rig.run(0, body), kConflict);
}

TEST(IndexedTableTest, TheIndexFollowsInsertsUpdatesAndDeletes) {
  Rig rig;
  const auto body = [&](Transaction& transaction) {
    std::swap(transaction.update(rig.ranked, 10)->rank, transaction.update(rig.ranked, 30)->rank);
    set(transaction, rig.ranked, 40, 15);
    EXPECT_EQ(keys_in(transaction, rig.by_rank), (Keys{30, 40, 20, 10}));
    transaction.erase(rig.ranked, 20);
    set(transaction, rig.ranked, 30, 99);
  };
  EXPECT_EQ(rig.run(0, body), kCommitted);
  rig.run(0, [&](Transaction& it) { EXPECT_EQ(keys_in(it, rig.by_rank), (Keys{40, 10, 30})); });
  rig.engine->inspect([](const Contents& it) { EXPECT_TRUE(it.check_indexes().empty()); });
}

TEST(IndexedTableTest, ADuplicateIndexKeyRollsBack) {
  Rig rig;
  EXPECT_EQ(rig.run(0, [&](Transaction& it) { set(it, rig.ranked, 40, 20); }), kRolledBack);
  EXPECT_EQ(rig.values(rig.ranked), kLoaded);
}

TEST(ConflictTest, IsRetriedEvenIfTheProcedureRolledBackOnWhatItSaw) {
  RigOptions options;
  options.database.on_conflict = OnConflict::kRetry;
  Rig rig(options);
  const Execution execution = rig.execute(0, [&](Transaction& transaction, Reply&) {
    if (transaction.get(rig.dense, 10)->value != 10) return kCommitted;
    rig.run(1, [&](Transaction& other) { set(other, rig.dense, 10, 11); });
    return kRolledBack;
  });
  EXPECT_EQ(execution.outcome, kCommitted);
  EXPECT_EQ(execution.aborts, 1U);
}

TEST(RefusalTest, MisuseIsABadCallAndChangesNothing) {
  Rig rig({.snapshots = true});
  const auto after_a_write = [&](const std::function<void(Transaction&)>& misuse) {
    return rig.run(0, [&](Transaction& transaction) {
      set(transaction, rig.dense, 10, 1);
      misuse(transaction);
    });
  };
  EXPECT_EQ(after_a_write([&](Transaction& it) { it.update(rig.constant, 10); }), kBadCall);
  EXPECT_EQ(after_a_write([&](Transaction& it) { keys_in(it, rig.hashed); }), kBadCall);
  EXPECT_EQ(after_a_write([](Transaction&) { throw std::logic_error("bug"); }), kBadCall);
  EXPECT_EQ(after_a_write([](Transaction&) { throw 7; }), kBadCall);
  EXPECT_EQ(rig.run_on_snapshot(0, [&](Transaction& it) { set(it, rig.dense, 10, 1); }), kBadCall);
  EXPECT_EQ(rig.execute(0, {}, {.type = 9, .arguments = {}}).outcome, kBadCall);
  EXPECT_EQ(rig.values(rig.dense), kLoaded);
}

TEST(RefusalTest, PassingALimitIsOutOfResourcesAndChangesNothing) {
  Rig rig;
  const auto too_many_writes = [&](Transaction& transaction) {
    for (Key key = 0; key <= Transaction::kMaxWrites; ++key) set(transaction, rig.hashed, key, 1);
  };
  EXPECT_EQ(rig.run(0, too_many_writes), kOutOfResources);
  EXPECT_EQ(rig.run(0, [&](Transaction& it) { set(it, rig.dense, 64, 1); }), kOutOfResources);
  EXPECT_EQ(rig.values(rig.hashed), kLoaded);
}

TEST(MemoryTest, RunningOutRefusesWholeTransactionsUntilRowsAreDeleted) {
  RigOptions options;
  options.database.memory_limit_bytes = std::size_t{2} << 20;
  Rig rig(options);
  Key next = 100;
  const auto insert_both = [&](Transaction& transaction) {
    set(transaction, rig.ordered, next, next);
    set(transaction, rig.ranked, next, next);
  };
  while (rig.run(0, insert_both) == kCommitted) ++next;
  EXPECT_EQ(rig.run(0, insert_both), kOutOfResources);
  EXPECT_EQ(rig.values(rig.ordered).size(), next - 100 + kLoaded.size());
  EXPECT_TRUE(rig.values(rig.ordered) == rig.values(rig.ranked));
  rig.engine->inspect([](const Contents& it) { EXPECT_TRUE(it.check_indexes().empty()); });

  for (Key key = 100; key < next; ++key) {
    ASSERT_EQ(rig.run(0, [&](Transaction& it) { it.erase(rig.ordered, key); }), kCommitted);
    if (key % 100 == 0) rig.engine->pass_epochs(1);
  }
  EXPECT_EQ(rig.run(0, [&](Transaction& it) { set(it, rig.ordered, next, 1); }), kCommitted);
}

TEST(MemoryTest, DeletedRowsAbortedInsertsAndOldVersionsAreReclaimed) {
  Rig rig({.snapshots = true});
  std::size_t settled_bytes = 0;
  for (Key key = 100; key < 100'000; ++key) {
    rig.run(0, [&](Transaction& transaction) {
      set(transaction, rig.ordered, key + 50, key);
      transaction.erase(rig.ordered, key);
      set(transaction, rig.dense, key % 64, key);
    });
    rig.execute(0, [&](Transaction& transaction, Reply&) {
      transaction.insert(rig.ordered, key << 32);
      return kRolledBack;
    });
    if (key % 10 == 0) rig.engine->pass_epochs(1);
    if (key == 20'000) settled_bytes = rig.engine->memory_bytes();
  }
  EXPECT_LE(rig.engine->memory_bytes(), settled_bytes + (std::size_t{64} << 10));
}

TEST(SnapshotTest, KeepsItsStateWhileOthersOverwriteInsertAndDelete) {
  Rig rig({.snapshots = true});
  const auto churn = [&](Transaction& transaction) {
    ++transaction.update(rig.ordered, 10)->value;
    transaction.erase(rig.ordered, 20);
    set(transaction, rig.ordered, 25, 1);
  };
  const auto read_through_churn = [&](Transaction& transaction) {
    for (unsigned round = 0; round < 10; ++round) {
      EXPECT_EQ(rig.run(1, churn), kCommitted);
      rig.engine->pass_epochs(Epochs::kSnapshotPeriod);
      EXPECT_EQ(keys_in(transaction, rig.ordered), (Keys{10, 20, 30}));
      EXPECT_EQ(transaction.get(rig.ordered, 10)->value, 10U);
    }
  };
  EXPECT_EQ(rig.run_on_snapshot(0, read_through_churn), kCommitted);

  rig.engine->pass_epochs(Epochs::kSnapshotPeriod);
  rig.run_on_snapshot(0, [&](Transaction& transaction) {
    EXPECT_EQ(keys_in(transaction, rig.ordered), (Keys{10, 25, 30}));
    EXPECT_EQ(transaction.get(rig.ordered, 10)->value, 20U);
  });
}

TEST(SnapshotTest, IsConsistentAndNeverConflictsBesideAWritingThread) {
  Rig rig({.snapshots = true});
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    // Moves a row's value to the next key, so the values always add up to 60.
    for (Key key = 30; key < 50'000; ++key) {
      rig.run(1, [&](Transaction& transaction) {
        --transaction.update(rig.ordered, 10)->value;
        set(transaction, rig.ordered, key + 1, transaction.get(rig.ordered, key)->value + 1);
        transaction.erase(rig.ordered, key);
      });
      if (key % 4 == 0) rig.engine->pass_epochs(1);
    }
    done = true;
  });
  do {
    std::uint64_t sum = 0;
    const auto add_up = [&](Transaction& transaction) {
      transaction.scan(rig.ordered, {}, [&](Key, const Item& item) {
        sum += item.value;
        return true;
      });
    };
    ASSERT_EQ(rig.run_on_snapshot(0, add_up), kCommitted);
    ASSERT_EQ(sum, 60U);
  } while (!done);
}

}  // namespace
}  // namespace txtriage::engine
