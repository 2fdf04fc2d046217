// The paper's section 7.1: one type of transaction, which reads a chosen number of rows.
#include <array>
#include <functional>

#include "workloads/built_in.h"

namespace txtriage::synthetic {
namespace {

/// Reads consecutive rows of one partition. The result is the sum of their values.
struct Read {
  std::uint32_t first;
};

struct Row {
  std::uint64_t value;
  std::array<std::byte, 96> filler{};
};

class Synthetic final : public Definition {
 public:
  Synthetic(Options& options, Schema& schema)
      : rows_(options.integer("rows", 10, 1, kMaxRows)),
        partitions_(options.integer("partitions", 1, 1, 1024)),
        table_(schema.table<Row>(
            {.name = "rows", .layout = Layout::kDense, .capacity = partitions_ * kPartitionRows})) {
    schema.procedure<Read>({.name = "read", .result_bytes = sizeof(std::uint64_t)},
                           std::bind_front(&Synthetic::read, this),
                           [this](const Transaction& transaction, const Read& call) {
                             transaction.prefetch(table_, call.first);
                           });
  }

  unsigned partitions() const override { return partitions_; }
  std::string describe_data() const override { return std::to_string(partitions_) + " partitions"; }

  void load(Contents& contents) const override {
    for (Key key = 0; key < partitions_ * kPartitionRows; ++key) {
      contents.add(table_, key, {.value = scramble(key)});
    }
  }

  GeneratedCall generate(Random& random, std::span<std::byte> arguments) const override {
    const std::uint32_t partition = random.below(partitions_);
    const Read call{partition * kPartitionRows + random.between(0, kPartitionRows - rows_)};
    return encode_call(0, partition, call, arguments);
  }

  void check(const Contents& contents, Violations& violations) const override {
    for (Key key = 0; key < partitions_ * kPartitionRows; ++key) {
      const Row* row = contents.get(table_, key);
      violations.require(row != nullptr && row->value == scramble(key), "Row ", key,
                         " has changed.");
    }
  }

 private:
  static constexpr std::uint32_t kPartitionRows = 100'000;
  static constexpr std::uint32_t kMaxRows = 10'000;

  Outcome read(Transaction& transaction, const Read& call, Reply& reply) const {
    std::uint64_t sum = 0;
    for (Key key = call.first; key < Key{call.first} + rows_; ++key) {
      const Row* row = transaction.get(table_, key);
      if (row == nullptr) return Outcome::kBadCall;
      sum += row->value;
    }
    reply.add(sum);
    return Outcome::kCommitted;
  }

  const std::uint32_t rows_;
  const std::uint32_t partitions_;
  const Table<Row> table_;
};

}  // namespace
}  // namespace txtriage::synthetic

std::unique_ptr<txtriage::Definition> txtriage::define_synthetic(Options& options, Schema& schema) {
  return define<synthetic::Synthetic>(options, schema);
}
