#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "netsilo/engine/tests/history.h"
#include "netsilo/engine/tests/rig.h"

namespace txtriage::engine {
namespace {

constexpr unsigned kThreads = 2;
constexpr std::size_t kCommitsPerThread = 50'000;

// All transactions work in a narrow window, which moves on so that there are always keys with no
// record yet, and deleted ones to unlink.
constexpr std::uint32_t kWindowKeys = 48;
constexpr std::uint32_t kTicksPerKey = 64;
constexpr std::uint32_t kFirstKey = 100;
constexpr std::uint32_t kKeys = 1 << 16;

/// Runs random transactions on two workers. Besides the other threads, some transactions of the
/// second worker run in the middle of the first's, so they overlap even on a single CPU.
class Client {
 public:
  Client(Rig& rig, Table<Item> table, std::atomic<std::uint64_t>& clock, unsigned number,
         unsigned seed)
      : rig_(rig), table_(table), clock_(clock), worker_(2 * number), random_(seed) {}

  void run() {
    while (history.size() < kCommitsPerThread) {
      run_one(worker_);
      if (random_() % 64 == 0) rig_.engine->pass_epochs(1);
    }
  }

  std::vector<Committed> history;

 private:
  void run_one(unsigned worker) {
    Committed record{.began = ++clock_, .ended = 0, .reads = {}, .writes = {}};
    const Outcome outcome = rig_.run(worker, [&](Transaction& transaction) {
      for (unsigned reads = random_() % 3; reads > 0; --reads) read(transaction, record);
      if (worker == worker_ && random_() % 2 == 0) run_one(worker_ + 1);
      for (unsigned writes = random_() % 3; writes > 0; --writes) write(transaction, record);
    });
    record.ended = ++clock_;
    if (outcome == Outcome::kCommitted) history.push_back(std::move(record));
  }

  std::uint32_t draw_key() {
    return kFirstKey + (clock_ / kTicksPerKey + random_() % kWindowKeys) % (kKeys - 2 * kFirstKey);
  }

  static Access seen(Key key, const Item* item) {
    return {static_cast<std::uint32_t>(key),
            item != nullptr ? static_cast<std::uint32_t>(item->value) : 0, item != nullptr};
  }

  void read(Transaction& transaction, Committed& record) {
    const std::uint32_t first = draw_key();
    if (table_.id != rig_.ordered.id || random_() % 2 == 0) {
      record.reads.push_back(seen(first, transaction.get(table_, first)));
      return;
    }
    const Range range{first, first + random_() % 12, random_() % 2 == 0};
    const std::size_t start = record.reads.size();
    for (Key key = range.first; key <= range.last; ++key)
      record.reads.push_back(seen(key, nullptr));
    transaction.scan(table_, range, [&](Key key, const Item& item) {
      record.reads[start + key - first] = seen(key, &item);
      return true;
    });
  }

  // The dense table numbers each key's writes, which a deleted row could not do itself.
  void write(Transaction& transaction, Committed& record) {
    const std::uint32_t key = draw_key();
    if (std::ranges::count(record.writes, key, &Access::key) > 0) return;
    Item* counter = transaction.update(rig_.dense, key);
    if (counter == nullptr) counter = transaction.insert(rig_.dense, key);
    if (counter == nullptr) return;
    const auto version = static_cast<std::uint32_t>(++counter->value);

    const bool present = random_() % 3 != 0;
    if (!present) {
      transaction.erase(table_, key);
    } else if (Item* item = random_() % 2 == 0 ? transaction.insert(table_, key) : nullptr) {
      item->value = version;
    } else {
      set(transaction, table_, key, version);
    }
    record.writes.push_back({key, version, present});
  }

  Rig& rig_;
  const Table<Item> table_;
  std::atomic<std::uint64_t>& clock_;
  const unsigned worker_;
  std::mt19937 random_;
};

std::optional<std::string> check_a_round(unsigned seed, Safeguards safeguards,
                                         const Table<Item> Rig::* table = &Rig::ordered) {
  Rig rig({.safeguards = safeguards, .dense_capacity = kKeys});
  std::atomic<std::uint64_t> clock = 0;
  std::vector<Client> clients;
  for (unsigned number = 0; number < kThreads; ++number) {
    clients.emplace_back(rig, rig.*table, clock, number, seed * kThreads + number);
  }
  {
    std::vector<std::jthread> threads;
    for (Client& client : clients) threads.emplace_back(&Client::run, &client);
  }
  std::vector<Committed> history;
  for (Client& client : clients) std::ranges::move(client.history, std::back_inserter(history));
  return find_violation(history);
}

TEST(SerializabilityTest, HoldsForAMillionTransactionsWithInsertsDeletesAndScans) {
  for (unsigned seed = 0; seed * kThreads * kCommitsPerThread < 1'000'000; ++seed) {
    ASSERT_EQ(check_a_round(seed, {}), std::nullopt) << "seed " << seed;
  }
}

TEST(SerializabilityTest, HoldsOnAHashTable) {
  EXPECT_EQ(check_a_round(0, {}, &Rig::hashed), std::nullopt);
}

TEST(SerializabilityTest, IsFoundViolatedWithoutReadValidation) {
  EXPECT_EQ(check_a_round(0, {.validate_reads = false}), "the dependencies have a cycle");
}

TEST(SerializabilityTest, IsFoundViolatedWithoutPhantomProtection) {
  EXPECT_EQ(check_a_round(0, {.protect_from_phantoms = false}), "the dependencies have a cycle");
}

}  // namespace
}  // namespace txtriage::engine
