// A workload that uses every kind of table and access of release 0.1.0.
#include "workloads/definition.h"

using namespace txtriage;

class Released final : public Definition {
 public:
  Released(Options& options, Schema& schema)
      : start_(options.integer("start", 5, 0, 9)),
        dense_(schema.table<Key>({"dense", Layout::kDense, 4, true, 1})),
        hashed_(schema.table<Key>({.name = "hashed"})),
        ordered_(schema.table<Key>({.name = "ordered", .layout = Layout::kOrdered})),
        by_value_(schema.index(ordered_, "by value", [](Key, Key value) { return value; })) {
    schema.procedure<Key>(
        {.name = "touch", .result_bytes = 64},
        [this](Transaction& transaction, Key key, Bytes, Reply& reply) {
          *transaction.put(hashed_, key) = *transaction.get(dense_, 0);
          reply.add(++*transaction.update(hashed_, key));
          transaction.erase(hashed_, key);
          *transaction.insert(ordered_, key) = 100 - key;
          const auto list = [&](Key found, Key) {
            reply.add(found);
            return true;
          };
          transaction.scan(ordered_, {0, 9, false}, list);
          transaction.scan(by_value_, {}, list);
          return Outcome::kCommitted;
        },
        [this](const Transaction& transaction, Key key, Bytes) {
          transaction.prefetch(hashed_, key);
        });
  }

  void load(Contents& contents) const override { contents.add(dense_, 0, start_); }

  GeneratedCall generate(Random& random, std::span<std::byte> arguments) const override {
    return encode_call(0, 0, Key{random.below(10)}, arguments);
  }

  void check(const Contents& contents, Violations& violations) const override {
    contents.for_each(hashed_, [&](Key key, Key) { violations.require(false, "Row ", key); });
  }

 private:
  const Key start_;
  const Table<Key> dense_;
  const Table<Key> hashed_;
  const Table<Key> ordered_;
  const Index<Key> by_value_;
};

TXTRIAGE_WORKLOAD(Released);
