#include <gtest/gtest.h>
#include <poll.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "netsilo/engine/tests/rig.h"
#include "netsilo/engine/tests/scratch_directory.h"

namespace txtriage::engine {
namespace {

namespace fs = std::filesystem;
using enum Outcome;

constexpr const char* kLog = "log-00000001";
constexpr const char* kCheckpoint = "checkpoint-00000001";

class DurabilityTest : public testing::Test {
 protected:
  void SetUp() override {
    options_.database.workers = 2;
    options_.database.data_directory = directory_.path();
    options_.database.on_notice = [this](const std::string& line) { notices_ += line; };
    restart();
  }

  /// Nothing is flushed, so this is a crash.
  void restart() {
    rig_.reset();
    notices_.clear();
    rig_.emplace(options_);
  }

  void start_anew(std::size_t checkpoint_after_bytes) {
    rig_.reset();
    fs::remove_all(directory_.path());
    options_.database.checkpoint_after_bytes = checkpoint_after_bytes;
    restart();
  }

  Durability& log() { return *rig_->engine->durability(); }

  Execution write(Key key, std::uint64_t value, unsigned worker = 0) {
    const auto body = [&](Transaction& transaction, Reply& reply) {
      set(transaction, rig_->ordered, key, value);
      reply.add(std::byte(value));
      return kCommitted;
    };
    return rig_->execute(worker, body, {.arguments = {}, .receipt_key = key, .identity = value});
  }

  void write_and_flush(Key key, std::uint64_t value) {
    write(key, value);
    log().flush();
  }

  std::uint64_t value_of(Key key) { return rig_->values(rig_->ordered)[key]; }

  testing::AssertionResult refuses(const std::string& reason) {
    try {
      restart();
    } catch (const std::runtime_error& error) {
      if (std::string(error.what()).find(reason) != std::string::npos) {
        return testing::AssertionSuccess();
      }
      return testing::AssertionFailure() << error.what();
    }
    return testing::AssertionFailure() << "it started";
  }

  ScratchDirectory directory_;
  RigOptions options_;
  std::string notices_;
  std::optional<Rig> rig_;
};

TEST_F(DurabilityTest, EveryTableAndIndexComesBackAsItWasFlushed) {
  for (const Table<Item> table : {rig_->dense, rig_->hashed, rig_->ordered, rig_->ranked}) {
    rig_->run(1, [&](Transaction& it) { set(it, table, 5, 1); });
    rig_->run(0, [&](Transaction& it) { set(it, table, 5, 2); });
    rig_->run(1, [&](Transaction& it) { set(it, table, 20, 3); });
    rig_->run(0, [&](Transaction& it) { it.erase(table, 20); });
  }
  log().flush();
  write(6, 1);
  restart();
  for (const Table<Item> table : {rig_->dense, rig_->hashed, rig_->ordered, rig_->ranked}) {
    EXPECT_EQ(rig_->values(table), (Values{{5, 2}, {10, 10}, {30, 30}}));
  }
  rig_->engine->inspect([](const Contents& it) { EXPECT_TRUE(it.check_indexes().empty()); });
}

TEST_F(DurabilityTest, ByteTablesComeBackFromTheLogAndFromACheckpoint) {
  options_.byte_tables = true;
  const std::string longest(kMaxKeyBytes, '\0');
  const std::map<std::string, std::string> rows = {{"", "an:empty key"},
                                                   {"empty row", ""},
                                                   {longest, "a:" + longest},
                                                   {longest.substr(1), "a:b"}};
  for (const std::size_t checkpoint_after_bytes : {100'000'000, 1}) {
    start_anew(checkpoint_after_bytes);
    for (const ByteTable table : {rig_->texts, rig_->hashed_texts, rig_->notes}) {
      for (const auto& pair : rows) {
        const std::string key = pair.first, row = pair.second;
        rig_->run(1, [&](Transaction& it) { it.put(table, bytes_of(key), bytes_of(key)); });
        rig_->run(0, [&](Transaction& it) { it.put(table, bytes_of(key), bytes_of(row)); });
        rig_->run(1, [&](Transaction& it) { it.put(table, bytes_of(row + "x"), bytes_of("x")); });
        rig_->run(0, [&](Transaction& it) { it.erase(table, bytes_of(row + "x")); });
      }
    }
    const std::string largest(kMaxRowBytes, 'r');
    rig_->run(0, [&](Transaction& it) { it.put(rig_->texts, bytes_of("z"), bytes_of(largest)); });
    log().flush();
    EXPECT_EQ(log().statistics().checkpoints, checkpoint_after_bytes == 1 ? 2U : 1U);
    restart();

    auto texts = rig_->rows(rig_->texts);
    EXPECT_TRUE(texts.extract("z").mapped() == largest);
    EXPECT_EQ(texts, rows);
    EXPECT_EQ(rig_->rows(rig_->hashed_texts), rows);
    EXPECT_EQ(rig_->rows(rig_->notes), rows);
    rig_->engine->inspect([](const Contents& it) { EXPECT_TRUE(it.check_indexes().empty()); });
  }
}

TEST_F(DurabilityTest, RecoveryNeedsNoRoomForByteRowsThatCameAndWent) {
  options_.byte_tables = true;
  options_.database.memory_limit_bytes = std::size_t{8} << 20;
  restart();
  for (unsigned step = 1; step < 4000; ++step) {
    const std::string row(step * 7919 % 20'000, 'r');
    ASSERT_EQ(kCommitted, rig_->run(0, [&](Transaction& it) {
      it.put(rig_->texts, bytes_of(std::to_string(step)), bytes_of(row));
      it.erase(rig_->texts, bytes_of(std::to_string(step - 1)));
    }));
    if (step % 20 == 19) log().flush();
  }
  restart();
  EXPECT_EQ(rig_->rows(rig_->texts).size(), 1U);
}

TEST_F(DurabilityTest, ItSaysWhatItCreatedAndRecoveredAndCountsWhatItLogs) {
  EXPECT_TRUE(notices_.starts_with("Created \"rig\" in " + directory_.path() + ": 15 rows, "));
  const std::size_t empty_bytes = directory_.read(kLog).size();
  write_and_flush(1, 1);
  write_and_flush(1, 2);
  log().flush();
  const DurabilityStatistics counted = log().statistics();
  EXPECT_EQ(counted.syncs, 2U);
  EXPECT_EQ(counted.logged_bytes, directory_.read(kLog).size() - empty_bytes);
  EXPECT_EQ(counted.checkpointed_bytes, directory_.read(kCheckpoint).size());
  restart();
  EXPECT_TRUE(notices_.starts_with("Recovered \"rig\" from " + directory_.path() + ": 16 rows, "));
}

TEST_F(DurabilityTest, AResultAndWhatWasReadFromItWaitForTheNextFlush) {
  const Execution first = write(1, 1);
  EXPECT_GT(first.epoch, log().durable_epoch());
  const Execution reader = rig_->execute(1, [](Transaction&, Reply&) { return kCommitted; });
  EXPECT_GE(reader.epoch, first.epoch);
  log().flush();
  EXPECT_GE(log().durable_epoch(), reader.epoch);
  EXPECT_GT(write(1, 2).epoch, log().durable_epoch());
}

TEST_F(DurabilityTest, TheLastReceiptOfEachKeyComesBackWhateverItsOutcome) {
  write(1, 7, 1);
  write(1, 8, 0);
  rig_->execute(0, [](Transaction&, Reply&) { return kRolledBack; },
                {.arguments = {}, .receipt_key = 2});
  const std::vector<std::byte> stored(1000, std::byte{9});
  rig_->executors[0]->store(3, 4, stored);
  rig_->executors[1]->store(4, 0, stored);
  rig_->executors[0]->erase(4);
  log().flush();
  restart();

  const std::vector<Receipt> receipts = log().take_recovered();
  ASSERT_EQ(receipts.size(), 3U);
  EXPECT_EQ(receipts[0].identity, 8U);
  EXPECT_EQ(receipts[0].bytes, std::vector{std::byte{8}});
  EXPECT_EQ(receipts[1].outcome, kRolledBack);
  EXPECT_EQ(receipts[2].bytes, stored);

  write_and_flush(1, 9);
  restart();
  EXPECT_EQ(log().take_recovered().at(0).identity, 9U);
}

TEST_F(DurabilityTest, CheckpointsBoundTheLogAndKeepRowsAndReceipts) {
  options_.database.checkpoint_after_bytes = 4096;
  restart();
  write(2, 5);
  for (std::uint64_t value = 0; value < 2000; ++value) {
    write(1, value);
    if (value % 50 == 49) log().flush();
  }
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(directory_.path())) bytes += file.file_size();
  EXPECT_LT(bytes, 4 * options_.database.checkpoint_after_bytes);
  restart();
  EXPECT_EQ(value_of(1), 1999U);
  EXPECT_EQ(log().take_recovered().at(1).identity, 5U);
}

TEST_F(DurabilityTest, RemovingAnOldFileLeavesWhatIsLinkedToItWhole) {
  constexpr std::uintmax_t kBytes = std::uintmax_t{64} << 20;
  directory_.write("backup", "");
  fs::resize_file(directory_.path("backup"), kBytes);
  fs::create_hard_link(directory_.path("backup"), directory_.path("checkpoint-00000000"));
  fs::create_symlink("backup", directory_.path("log-00000000"));
  restart();
  EXPECT_FALSE(fs::exists(directory_.path("checkpoint-00000000")));
  EXPECT_FALSE(fs::is_symlink(directory_.path("log-00000000")));
  EXPECT_EQ(fs::file_size(directory_.path("backup")), kBytes);
}

TEST_F(DurabilityTest, ATailTornAtAnyByteIsDroppedAndTheLogGoesOn) {
  write_and_flush(1, 1);
  const std::string mark = directory_.read("acknowledged");
  const std::size_t acknowledged = directory_.read(kLog).size();
  write_and_flush(1, 2);
  const std::string whole = directory_.read(kLog);

  for (std::size_t length = acknowledged; length < whole.size() - 1; ++length) {
    rig_.reset();
    // Some file systems extend the file before its data is written.
    const std::size_t zeros = length % 2 == 0 ? whole.size() - length : 0;
    directory_.write(kLog, whole.substr(0, length) + std::string(zeros, '\0'));
    directory_.write("acknowledged", mark);
    restart();
    ASSERT_EQ(value_of(1), 1U) << length;
  }
  write_and_flush(1, 3);
  restart();
  EXPECT_EQ(value_of(1), 3U);
}

TEST_F(DurabilityTest, AFlippedBitAnywhereIsRefusedAndChangesNoFile) {
  write_and_flush(1, 1);
  write_and_flush(1, 2);
  for (const char* name : {kLog, kCheckpoint}) {
    const std::string intact = directory_.read(name);
    for (std::size_t offset = 0; offset < intact.size(); ++offset) {
      std::string damaged = intact;
      damaged[offset] ^= 0x10;
      directory_.write(name, damaged);
      ASSERT_TRUE(refuses(name)) << offset;
      ASSERT_EQ(directory_.read(name), damaged);
    }
    directory_.write(name, intact);
  }
  restart();
  EXPECT_EQ(value_of(1), 2U);
}

TEST_F(DurabilityTest, DamageBeforeTheLastFrameIsRefusedEvenWithoutTheMark) {
  write_and_flush(1, 1);
  const std::size_t end_of_first = directory_.read(kLog).size();
  write_and_flush(1, 2);
  fs::remove(directory_.path("acknowledged"));
  std::string damaged = directory_.read(kLog);
  damaged[end_of_first - 1] ^= 1;
  directory_.write(kLog, damaged);
  EXPECT_TRUE(refuses("the log goes on after it"));
}

TEST_F(DurabilityTest, ALogThatLostAcknowledgedBytesIsRefusedUntilTheMarkIsRemoved) {
  write_and_flush(1, 1);
  write_and_flush(1, 2);
  fs::resize_file(directory_.path(kLog), fs::file_size(directory_.path(kLog)) - 1);
  EXPECT_TRUE(refuses("acknowledged up to byte"));
  fs::remove(directory_.path("acknowledged"));
  restart();
  EXPECT_EQ(value_of(1), 1U);
  EXPECT_NE(notices_.find("acknowledged is missing"), std::string::npos);
  restart();
  EXPECT_EQ(notices_.find("acknowledged"), std::string::npos);
}

TEST_F(DurabilityTest, ALogCutAnywhereBesideADamagedMarkNeverStartsInSilence) {
  std::set<std::size_t> frame_ends = {directory_.read(kLog).size()};
  for (const std::uint64_t value : {1, 2}) {
    write_and_flush(1, value);
    frame_ends.insert(directory_.read(kLog).size());
  }
  const std::string whole = directory_.read(kLog);
  std::string flipped = directory_.read("acknowledged");
  flipped[9] ^= 1;

  for (const std::string& mark : {std::string(), std::string(24, '\0'), flipped}) {
    for (std::size_t length = *frame_ends.begin(); length <= whole.size(); ++length) {
      directory_.write(kLog, whole.substr(0, length));
      directory_.write("acknowledged", mark);
      if (frame_ends.contains(length)) {
        restart();
        ASSERT_NE(notices_.find("acknowledged is damaged"), std::string::npos) << length;
      } else {
        ASSERT_TRUE(refuses("is damaged too")) << length;
        ASSERT_EQ(directory_.read(kLog).size(), length);
        ASSERT_EQ(directory_.read("acknowledged"), mark);
      }
    }
    EXPECT_EQ(value_of(1), 2U);
  }
}

TEST_F(DurabilityTest, ADamagedMarkAloneIsNotTakenForANewDirectory) {
  fs::remove(directory_.path(kLog));
  fs::remove(directory_.path(kCheckpoint));
  directory_.write("acknowledged", "");
  EXPECT_TRUE(refuses("checkpoint-00000001 is missing"));
}

TEST_F(DurabilityTest, ADatabaseThatMetItsMemoryLimitStartsAgainUnderIt) {
  options_.database.memory_limit_bytes = std::size_t{1} << 20;
  for (const auto table : {&Rig::hashed, &Rig::ordered, &Rig::ranked}) {
    for (const std::size_t checkpoint_after_bytes : {100'000, 100'000'000}) {
      start_anew(checkpoint_after_bytes);
      // Two workers take turns, so the log has the keys in another order than the index got them.
      for (Key key = 100; key < 60'000; ++key) {
        rig_->run(key % 2, [&](Transaction& it) { set(it, *rig_.*table, key, key); });
        if (key % 1000 == 0) log().flush();
      }
      log().flush();
      const Values before = rig_->values(*rig_.*table);
      ASSERT_LT(before.size(), 50'000U);
      restart();
      EXPECT_TRUE(rig_->values(*rig_.*table) == before);
      EXPECT_EQ(rig_->run(0, [&](Transaction& it) { ++it.update(*rig_.*table, 10)->value; }),
                kCommitted);
    }
  }
  options_.database.memory_limit_bytes /= 4;
  EXPECT_TRUE(refuses("far more than the memory limit"));
}

TEST_F(DurabilityTest, RecoveryNeedsNoRoomForRowsThatCameAndWent) {
  options_.database.memory_limit_bytes = std::size_t{1} << 20;
  restart();
  for (Key key = 100; key < 150'000; ++key) {
    ASSERT_EQ(kCommitted, rig_->run(0, [&](Transaction& it) {
      set(it, rig_->ordered, key, key);
      it.erase(rig_->ordered, key - 1);
    }));
    if (key % 2000 == 1999) log().flush();
  }
  restart();
  EXPECT_EQ(rig_->values(rig_->ordered),
            (Values{{10, 10}, {20, 20}, {30, 30}, {149'999, 149'999}}));
}

TEST_F(DurabilityTest, AMissingFileIsRefusedByName) {
  write_and_flush(1, 1);
  for (const std::string name : {kLog, kCheckpoint}) {
    const std::string bytes = directory_.read(name);
    fs::remove(directory_.path(name));
    EXPECT_TRUE(refuses(name + " is missing"));
    directory_.write(name, bytes);
  }
}

TEST_F(DurabilityTest, ASecondServerIsRefused) {
  EXPECT_THROW(Rig{options_}, std::runtime_error);
  write_and_flush(1, 1);
  restart();
  EXPECT_EQ(value_of(1), 1U);
}

TEST_F(DurabilityTest, AnotherWorkloadOrFormatAndTooSmallACapacityAreRefused) {
  options_.description = "other";
  EXPECT_TRUE(refuses(R"(holds "rig", not "other")"));
  options_.description = "rig";
  options_.dense_capacity = 30;
  EXPECT_TRUE(refuses("key 30 in table `dense`, past its capacity"));
  directory_.write(kCheckpoint, directory_.read(kCheckpoint).replace(8, 1, "\3"));
  EXPECT_TRUE(refuses("format version 3"));
}

TEST_F(DurabilityTest, AFullDiskAcknowledgesNothingMoreAndLosesNothing) {
  write_and_flush(1, 1);
  rlimit unlimited{};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const rlimit full{fs::file_size(directory_.path(kLog)) + 50, unlimited.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const Execution doomed = write(1, 2);
  log().flush();
  setrlimit(RLIMIT_FSIZE, &unlimited);

  EXPECT_TRUE(log().failed());
  EXPECT_NE(log().failure().find("Make room"), std::string::npos);
  EXPECT_EQ(write(1, 3).outcome, kOutOfResources);
  log().flush();
  EXPECT_LT(log().durable_epoch(), doomed.epoch);
  restart();
  EXPECT_EQ(value_of(1), 1U);
}

TEST_F(DurabilityTest, TheCommitThreadWakesAWorkerWhoseEpochIsDurable) {
  options_.database.commit_interval_us = 100;
  restart();
  const Execution execution = write(1, 1, 1);
  pollfd wake{log().wake_descriptor(1), POLLIN, 0};
  ASSERT_EQ(poll(&wake, 1, 60'000), 1);
  EXPECT_GE(log().durable_epoch(), execution.epoch);
}

TEST_F(DurabilityTest, ASnapshotAfterRecoveryHoldsAllThatWasRecovered) {
  options_.snapshots = true;
  write_and_flush(10, 1);
  restart();
  rig_->run_on_snapshot(0,
                        [&](Transaction& it) { EXPECT_EQ(it.get(rig_->ordered, 10)->value, 1U); });
}

}  // namespace
}  // namespace txtriage::engine
