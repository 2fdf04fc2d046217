// The production log on the simulated disk, with a fault at every step that it takes.

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "netsilo/engine/log/backup.h"
#include "netsilo/engine/tests/changing_tables.h"
#include "netsilo/engine/tests/rig.h"
#include "tests/simulator/simulated_disk.h"
#include "workloads/ledger/calls.h"
#include "workloads/workload.h"

namespace txtriage::simulator {
namespace {

using Fault = SimulatedDisk::Fault;
using engine::Key;
using engine::Values;

constexpr std::array kFaults = {Fault::kDeath, Fault::kSyncError, Fault::kFull};

/// A database that counts. Each step writes several rows and a receipt, which must stay together.
class Counting {
 public:
  explicit Counting(std::uint64_t seed, bool rewrites_last_frame = true) : disk(seed) {
    options_.database.workers = 1;
    options_.database.data_directory = "data";
    options_.database.checkpoint_after_bytes = 4000;
    options_.database.disk = &disk;
    options_.database.rewrites_last_frame = rewrites_last_frame;
    options_.database.on_notice = [this](const std::string& line) {
      if (line.find("are lost") != std::string::npos) violation = line;
    };
  }

  /// One process: it recovers, and takes steps until they are done or a fault strikes.
  void live(unsigned steps) {
    disk.restart_process();
    const std::uint64_t strikes_before = disk.strikes();
    changing_ = engine::ChangingTables(generation);
    changing_.add_to(options_);
    try {
      engine::Rig rig(options_);
      std::uint64_t count = check(rig);
      for (; steps > 0 && take_step(rig, ++count); --steps) shown = count;
    } catch (const std::runtime_error& refusal) {
      if (disk.strikes() == strikes_before) violation = refusal.what();
    }
    disk.cancel_fault();
  }

  SimulatedDisk disk;
  unsigned generation = 1;  ///< After it is raised, a life starts with a migration.
  std::uint64_t shown = 0;  ///< The highest count that a client can have been told.
  std::string violation;

 private:
  bool take_step(engine::Rig& rig, std::uint64_t count) const {
    const auto body = [&](engine::Transaction& transaction, engine::Reply&) {
      engine::set(transaction, rig.dense, 0, count);
      engine::set(transaction, rig.ordered, 100 + count, count);
      transaction.erase(rig.ordered, 100 + count - 1);
      changing_.take_step(rig, transaction, 0, count);
      return Outcome::kCommitted;
    };
    const Epoch epoch =
        rig.execute(0, body, {.arguments = {}, .receipt_key = 1, .identity = count}).epoch;
    Durability& log = *rig.engine->durability();
    log.flush();
    return log.durable_epoch() >= epoch;
  }

  std::uint64_t check(engine::Rig& rig) {
    const std::uint64_t count = rig.values(rig.dense)[0];
    Values rows = {{10, 10}, {20, 20}, {30, 30}};
    if (count > 0) rows[100 + count] = count;
    const std::vector<Receipt> receipts = rig.engine->durability()->take_recovered();
    if (rig.values(rig.ordered) != rows || (receipts.empty() ? 0 : receipts[0].identity) != count) {
      violation = "a step is half done";
    }
    if (!changing_.holds_just(rig, {count})) violation = "a step or a migration is half done";
    if (count < shown) violation = "an acknowledged step is lost";
    // A retry is answered from what was recovered.
    return shown = count;
  }

  engine::ChangingTables changing_{1};
  engine::RigOptions options_;
};

/// Enough for the first load and two checkpoints.
constexpr unsigned kStepsOfALife = 14;

std::uint64_t changes_in_a_life() {
  Counting counting(0);
  counting.live(kStepsOfALife);
  return counting.disk.changes();
}

/// Strikes each step of a first life in turn. The second takes so many steps, and the power fails.
std::vector<std::string> violations_after(Fault fault, unsigned more_steps, bool rewrites = true) {
  std::vector<std::string> violations;
  for (std::uint64_t change = 0, changes = changes_in_a_life(); change < changes; ++change) {
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      Counting counting(change * 4 + seed, rewrites);
      counting.disk.schedule(fault, change);
      counting.live(kStepsOfALife);
      counting.live(more_steps);
      counting.disk.cut_power();
      counting.live(1);
      if (!counting.violation.empty()) violations.push_back(counting.violation);
    }
  }
  return violations;
}

TEST(Recovery, WhatARestartBuildsOnAfterAnyFaultSurvivesAPowerCut) {
  for (const Fault fault : kFaults) {
    for (const unsigned more_steps : {0, 2}) {
      EXPECT_EQ(violations_after(fault, more_steps), std::vector<std::string>{});
    }
  }
}

TEST(Recovery, TrustingThePageCacheLosesWorkAfterAFailedSyncOnly) {
  EXPECT_GT(violations_after(Fault::kSyncError, 2, /*rewrites=*/false).size(), 20U);
  EXPECT_EQ(violations_after(Fault::kDeath, 2, /*rewrites=*/false).size(), 0U);
}

TEST(Recovery, NoSequenceOfFaultsAndPowerCutsLosesWorkOrNeedsAnOperator) {
  for (std::uint64_t seed = 1; seed <= 1500; ++seed) {
    Counting counting(seed);
    Random random(~seed);
    for (unsigned life = 0; life < 8; ++life) {
      // Half of the faults come early enough to strike recovery itself.
      const std::uint64_t changes = random.below(random.percent(50) ? 32 : 80);
      if (random.percent(30)) ++counting.generation;
      counting.disk.schedule(kFaults[random.below(kFaults.size())], changes);
      counting.live(kStepsOfALife);
      if (random.percent(40)) counting.disk.cut_power();
    }
    counting.live(0);
    ASSERT_EQ(counting.violation, "") << "seed " << seed;
  }
}

TEST(Recovery, ADirectoryThatWasJustCopiedIsSyncedBeforeAnythingIsBuiltOnIt) {
  for (std::uint64_t change = 0, changes = changes_in_a_life(); change < changes; ++change) {
    Counting counting(change);
    counting.disk.schedule(Fault::kDeath, change);
    counting.live(kStepsOfALife);
    counting.disk.replace_with_copy();
    counting.live(1);
    counting.disk.cut_power();
    counting.live(0);
    ASSERT_EQ(counting.violation, "") << "after change " << change;
  }
}

/// Calls `check` once a fault has struck each step of `act` in turn, with and without a power cut.
/// `start` makes something with a `disk`.
void strike_each_step(auto start, auto act, auto check) {
  for (const Fault fault : kFaults) {
    for (std::uint64_t seed = 0, struck = 1; struck > 0; ++seed) {
      const auto world = start(seed);
      world->disk.schedule(fault, seed / 4);
      act(*world);
      struck = world->disk.strikes();
      world->disk.cancel_fault();
      world->disk.restart_process();
      if (seed % 4 > 0) world->disk.cut_power();
      SCOPED_TRACE("seed " + std::to_string(seed));
      check(*world);
    }
  }
}

TEST(Recovery, AMigrationThatAnyFaultStrikesHappensOnceOrNotAtAll) {
  std::array<unsigned, 2> stayed_and_moved{};
  const auto start = [](std::uint64_t seed) {
    auto counting = std::make_unique<Counting>(seed);
    counting->live(5);
    counting->generation = 2;
    return counting;
  };
  const auto check = [&](Counting& counting) {
    counting.generation = 1;
    counting.live(2);
    const bool moved = counting.violation.find("version was 2") != std::string::npos;
    ++stayed_and_moved[moved];
    if (moved) counting.violation.clear();
    counting.generation = 2;
    counting.live(1);
    EXPECT_EQ(counting.violation, "");
  };
  strike_each_step(start, [](Counting& counting) { counting.live(0); }, check);
  EXPECT_GT(std::ranges::min(stayed_and_moved), 20U);
}

/// The directory that the last release with format 1 left.
struct OldLedger {
  explicit OldLedger(std::uint64_t seed) : disk(seed) {
    for (const auto& entry : std::filesystem::directory_iterator(STORED_DIRECTORY "/format-1")) {
      std::ostringstream bytes;
      bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      const auto file = disk.open(entry.path().filename(), engine::Disk::Access::kStartEmpty);
      file->write_at(0, engine::bytes_of(bytes.str()));
      file->sync();
    }
    disk.sync_names_in(".");
    disk.sync_way_to(".");
  }

  /// Of account 1, or nothing if the server does not start.
  std::optional<std::int64_t> balance() try {
    const auto database =
        make_workload(R"({"name": "ledger", "accounts": 64})")
            ->open({.data_directory = "data", .commit_interval_us = 0, .disk = &disk});
    EXPECT_EQ(database->check(), std::vector<std::string>{});
    ledger::Account account{};
    database->engine().inspect([&](const engine::Contents& contents) {
      account = *contents.get(engine::Table<ledger::Account>{0}, 1);
    });
    return account.balance;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }

  SimulatedDisk disk;
};

TEST(Recovery, AFormat1DirectoryIsWholeWhateverStrikesItsUpgrade) {
  strike_each_step([](std::uint64_t seed) { return std::make_unique<OldLedger>(seed); },
                   [](OldLedger& old) { old.balance(); },
                   [](OldLedger& old) { EXPECT_EQ(old.balance(), 30); });
}

struct Copy {
  SimulatedDisk disk;
  bool reported = false;
};

TEST(Recovery, ABackupThatAnyFaultStrikesIsWholeOrRefusedOrNotThere) {
  engine::Rig source;
  source.run(0, [&](engine::Transaction& it) { engine::set(it, source.dense, 0, 7); });
  const auto back_up = [&](Copy& copy) {
    try {
      source.engine->backups().take({.directory = "data", .disk = &copy.disk});
      copy.reported = true;
    } catch (const std::runtime_error&) {
      EXPECT_EQ(copy.disk.strikes(), 1U);
    }
  };
  const auto check = [](Copy& copy) {
    const auto is_started = [](const std::string& name) { return !name.ends_with("-unfinished"); };
    const bool is_there = std::ranges::any_of(copy.disk.list("data"), is_started);
    engine::RigOptions options;
    options.database.data_directory = "data";
    options.database.disk = &copy.disk;
    try {
      engine::Rig rig(options);
      EXPECT_EQ(rig.values(rig.dense)[0], is_there || copy.reported ? 7U : 0U);
    } catch (const std::runtime_error& refusal) {
      EXPECT_FALSE(copy.reported) << refusal.what();
    }
  };
  strike_each_step(
      [](std::uint64_t seed) { return std::unique_ptr<Copy>(new Copy{SimulatedDisk(seed)}); },
      back_up, check);
}

std::string contents_of(SimulatedDisk& disk) {
  const auto file = disk.open("file", engine::Disk::Access::kRead);
  std::string text(file->size(), ' ');
  file->read_at(0, std::as_writable_bytes(std::span(text)));
  return text;
}

TEST(SimulatedDisk, APowerCutKeepsWhatWasSyncedAndAnyPartOfTheRestEvenAfterASecondSync) {
  const std::string synced(64, 's');
  const std::string text = synced + std::string(64, 'a') + std::string(64, 'b');
  for (const bool sync_fails : {false, true}) {
    std::set<std::string> outcomes;
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      SimulatedDisk disk(seed);
      auto file = disk.open("file", engine::Disk::Access::kStartEmpty);
      file->write_at(0, std::as_bytes(std::span(synced)));
      file->sync();
      disk.sync_names_in(".");
      disk.sync_way_to(".");
      file->write_at(64, std::as_bytes(std::span(text)).subspan(64));
      if (sync_fails) {
        disk.schedule(Fault::kSyncError, 0);
        EXPECT_THROW(file->sync(), std::runtime_error);
        file->sync();
      }
      file.reset();
      disk.cut_power();
      outcomes.insert(contents_of(disk));
    }
    for (const std::string& outcome : outcomes) EXPECT_TRUE(outcome.starts_with(synced));
    EXPECT_TRUE(outcomes.contains(text));
    EXPECT_TRUE(outcomes.contains(synced + std::string(64, '\0') + std::string(64, 'b')));
    EXPECT_EQ(outcomes.contains(synced), !sync_fails);
  }
}

}  // namespace
}  // namespace txtriage::simulator
