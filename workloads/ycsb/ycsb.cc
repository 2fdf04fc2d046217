// YCSB's core workload. Record n belongs to partition n mod the number of partitions.
#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "workloads/audit.h"
#include "workloads/built_in.h"
#include "workloads/ycsb/answers.h"
#include "workloads/ycsb/calls.h"
#include "workloads/ycsb/keys.h"
#include "workloads/ycsb/settings.h"
#include "workloads/ycsb/values.h"

namespace txtriage::ycsb {
namespace {

class Ycsb final : public AuditedDefinition {
 public:
  Ycsb(Options& options, Schema& schema)
      : settings_(options),
        keys_(settings_.keys),
        scan_lengths_(settings_.max_scan - settings_.min_scan + 1),
        rows_(schema.table<std::byte>({.name = "usertable",
                                       .layout = settings_.layout,
                                       .capacity = settings_.records,
                                       .elements = settings_.row_bytes()})),
        sizes_(schema.table<PartitionSize>(
            {.name = "sizes", .layout = Layout::kDense, .capacity = settings_.partitions})) {
    // Only the operations of the mix are declared, so only they need queues and must fit a request.
    double below = 0;
    for (const Operation operation : {kRead, kUpdate, kInsert, kScan, kReadModifyWrite}) {
      if (settings_.shares[operation] == 0) continue;
      declare(operation, schema);
      mix_.push_back({operation, below += settings_.shares[operation]});
    }
  }

  unsigned partitions() const override { return settings_.partitions; }

  std::string describe_data() const override {
    return std::to_string(settings_.records) + " records of " + std::to_string(settings_.fields) +
           " x " + std::to_string(settings_.field_bytes) + " bytes in " +
           std::to_string(settings_.partitions) + " partitions" +
           (settings_.layout == Layout::kDense ? ", dense"
            : hashes_keys()                    ? ", hashed order"
                                               : "");
  }

  void load(Contents& contents) const override {
    Random random(0);
    std::vector<std::byte> row(settings_.row_bytes());
    const auto add = [&](std::uint32_t number) {
      fill_fields(row, random, number, 0);
      contents.add_array(rows_, key_of(number), row);
    };
    if (hashes_keys()) {
      // In the order of keys, a tree is loaded without cache misses and with full leaves.
      std::vector<std::pair<Key, std::uint32_t>> order(settings_.records);
      for (std::uint32_t i = 0; i < order.size(); ++i) order[i] = {key_of(i), i};
      std::ranges::sort(order);
      for (const auto& [key, number] : order) add(number);
    } else {
      for (std::uint32_t number = 0; number < settings_.records; ++number) add(number);
    }
    for (std::uint32_t partition = 0; partition < settings_.partitions; ++partition) {
      contents.add(sizes_, partition,
                   {.records = (settings_.records - 1 - partition) / settings_.partitions + 1});
    }
  }

  GeneratedCall generate(Random& random, std::span<std::byte> arguments) const override {
    const double fraction = random.fraction();
    std::uint8_t type = 0;
    while (type + 1U < mix_.size() && fraction >= mix_[type].below) ++type;
    const std::uint32_t record = keys_.draw(random);
    const std::uint32_t partition = record % settings_.partitions;
    const std::uint32_t field = settings_.fields > 1 ? random.below(settings_.fields) : 0;

    const auto with_value = [&](GeneratedCall call, std::size_t bytes, Owner owner) {
      fill_fields(arguments.subspan(call.argument_bytes, bytes), random, owner,
                  first_written(field));
      call.argument_bytes += static_cast<std::uint16_t>(bytes);
      return call;
    };
    switch (mix_[type].operation) {
      case kRead: {
        GeneratedCall call = encode_call(type, partition, Read{record}, arguments);
        if (!settings_.read_all_fields) arguments[call.argument_bytes++] = std::byte(field);
        return call;
      }
      case kInsert: {
        const Insert insert{random.below(settings_.partitions)};
        return with_value(encode_call(type, insert.partition, insert, arguments),
                          settings_.row_bytes(), std::nullopt);
      }
      case kScan:
        return encode_call(type, partition,
                           Scan{record, scan_length(random), static_cast<std::uint16_t>(field)},
                           arguments);
      default:
        return with_value(encode_call(type, partition, Update{record, field}, arguments),
                          settings_.written_bytes(), settings_.owner(record));
    }
  }

  void check(const Contents& contents, Violations& violations) const override {
    std::uint64_t expected = 0;
    contents.for_each(sizes_, [&](Key, const PartitionSize& size) { expected += size.records; });
    std::uint64_t found = 0;
    contents.for_each(rows_, [&](Key key, const std::byte& first) {
      ++found;
      for (std::uint32_t i = 0; i < settings_.fields; ++i) {
        violations.require(
            is_whole({&first + std::size_t{i} * settings_.field_bytes, settings_.field_bytes}),
            "Field ", i, " of key ", key, " holds no value that the generator writes.");
      }
    });
    violations.require(found == expected, "There are ", found, " records, not ", expected, ".");
  }

  std::uint64_t checksum(const Contents& contents) const override {
    std::uint64_t sum = 0;
    contents.for_each(rows_, [&](Key key, const std::byte& first) {
      sum += sum_fields({&first, settings_.row_bytes()}, key, 0);
    });
    return sum;
  }

  Finding judge(const AnsweredCall& answer) const override {
    return judge_answer(settings_, mix_[answer.type].operation, answer);
  }

  std::size_t next_page(const AnsweredCall& answer, std::span<std::byte> arguments) const override {
    return mix_[answer.type].operation == kScan ? continue_scan(settings_, answer, arguments) : 0;
  }

 private:
  struct PartitionSize {
    std::uint64_t records;
    std::array<std::byte, 48> own_cache_line{};
  };

  struct Share {
    Operation operation;
    double below;
  };

  void declare(Operation operation, Schema& schema) const {
    const auto options = [&](std::size_t result_bytes, std::size_t tail_bytes) {
      return engine::ProcedureOptions{.name = kOperationNames[operation],
                                      .result_bytes = result_bytes,
                                      .tail_bytes = tail_bytes,
                                      .group = static_cast<std::uint8_t>(mix_.size())};
    };
    const auto prefetch = [this](const Transaction& transaction, const auto& call) {
      if (!settings_.keys.by_age()) transaction.prefetch(rows_, call.record);
    };
    const std::size_t read_bytes = settings_.read_bytes();
    if (operation == kRead) {
      schema.procedure<Read>(options(read_bytes, settings_.read_all_fields ? 0 : 1),
                             std::bind_front(&Ycsb::read, this), prefetch);
    } else if (operation == kUpdate) {
      schema.procedure<Update>(options(0, settings_.written_bytes()),
                               std::bind_front(&Ycsb::update, this), prefetch);
    } else if (operation == kInsert) {
      schema.procedure<Insert>(options(sizeof(std::uint64_t), settings_.row_bytes()),
                               std::bind_front(&Ycsb::insert, this));
    } else if (operation == kScan) {
      const std::size_t key_bytes = settings_.scans_in_pages() ? sizeof(Key) : 0;
      schema.procedure<Scan>(options(settings_.page_rows() * read_bytes + key_bytes, key_bytes),
                             std::bind_front(&Ycsb::scan, this));
    } else {
      schema.procedure<Update>(options(read_bytes, settings_.written_bytes()),
                               std::bind_front(&Ycsb::read_modify_write, this), prefetch);
    }
  }

  Outcome read(Transaction& transaction, const Read& call, Bytes tail, Reply& reply) const {
    const std::uint32_t field = tail.empty() ? 0 : std::to_integer<std::uint32_t>(tail[0]);
    const std::optional<Key> key = resolve(transaction, call.record, field);
    if (!key) return Outcome::kBadCall;
    const std::byte* row = transaction.get(rows_, *key);
    if (row == nullptr) return missed(call.record);
    reply.add_bytes(part_read(row, field));
    return Outcome::kCommitted;
  }

  Outcome update(Transaction& transaction, const Update& call, Bytes value, Reply&) const {
    const std::optional<Key> key = resolve(transaction, call.record, call.field);
    if (!key || value.size() != settings_.written_bytes()) return Outcome::kBadCall;
    std::byte* row = transaction.update(rows_, *key);
    if (row == nullptr) return missed(call.record);
    const std::uint32_t field = first_written(call.field);
    const std::span part(row + std::size_t{field} * settings_.field_bytes, value.size());
    this_threads_effect = {sum_fields(value, *key, field) - sum_fields(part, *key, field)};
    std::memcpy(part.data(), value.data(), value.size());
    return Outcome::kCommitted;
  }

  Outcome read_modify_write(Transaction& transaction, const Update& call, Bytes value,
                            Reply& reply) const {
    const Read read_call{call.record};
    const std::array field = {std::byte(call.field)};
    const Outcome outcome = read(transaction, read_call, field, reply);
    return outcome == Outcome::kCommitted ? update(transaction, call, value, reply) : outcome;
  }

  Outcome insert(Transaction& transaction, const Insert& call, Bytes value, Reply& reply) const {
    PartitionSize* size = transaction.update(sizes_, call.partition);
    if (size == nullptr || value.size() != settings_.row_bytes()) return Outcome::kBadCall;
    const std::uint64_t number = size->records++ * settings_.partitions + call.partition;
    std::byte* row = transaction.insert(rows_, key_of(number));
    if (row == nullptr) return Outcome::kRolledBack;
    std::memcpy(row, value.data(), value.size());
    this_threads_effect = {sum_fields(value, key_of(number), 0)};
    reply.add(number);
    return Outcome::kCommitted;
  }

  Outcome scan(Transaction& transaction, const Scan& call, Bytes from, Reply& reply) const {
    std::optional<Key> first = resolve(transaction, call.record, call.field);
    if (!first || call.count == 0 || call.count > settings_.max_scan) return Outcome::kBadCall;
    if (!from.empty()) {
      if (from.size() != sizeof(Key)) return Outcome::kBadCall;
      std::memcpy(&*first, from.data(), sizeof(Key));
    }
    const std::size_t page_rows = settings_.page_rows();
    std::size_t rows = 0;
    transaction.scan(rows_, {.first = *first}, [&](Key key, const std::byte& row) {
      if (rows == page_rows) {
        reply.add(key);
        return false;
      }
      reply.add_bytes(part_read(&row, call.field));
      return ++rows < call.count;
    });
    return Outcome::kCommitted;
  }

  // Nothing is ever deleted, so only a record past the loaded ones may be missing.
  Outcome missed(std::uint32_t record) const {
    this_threads_effect = {.missed = record < settings_.records};
    return Outcome::kRolledBack;
  }

  // Only the server knows which record is the newest. Age a is the (a / P)th newest of partition
  // a mod P, so that the client still knows where to send the call.
  std::optional<Key> resolve(Transaction& transaction, std::uint32_t record,
                             std::uint32_t field) const {
    if (field >= settings_.fields) return std::nullopt;
    if (!settings_.keys.by_age()) return key_of(record);
    const std::uint32_t partition = record % settings_.partitions;
    const std::uint32_t age = record / settings_.partitions;
    const PartitionSize* size = transaction.get(sizes_, partition);
    if (size == nullptr || age >= size->records) return std::nullopt;
    return key_of((size->records - 1 - age) * settings_.partitions + partition);
  }

  bool hashes_keys() const {
    return settings_.hashed_order && settings_.layout == Layout::kOrdered;
  }
  Key key_of(std::uint64_t number) const { return hashes_keys() ? scramble(number) : number; }

  Bytes part_read(const std::byte* row, std::size_t field) const {
    return {settings_.read_all_fields ? row : row + field * settings_.field_bytes,
            settings_.read_bytes()};
  }

  std::uint32_t first_written(std::uint32_t field) const {
    return settings_.write_all_fields ? 0 : field;
  }

  // `fields` are consecutive, and the first of them is number `field`.
  void fill_fields(std::span<std::byte> fields, Random& random, Owner owner,
                   std::uint32_t field) const {
    for (; !fields.empty(); fields = fields.subspan(settings_.field_bytes), ++field) {
      fill_field(fields.first(settings_.field_bytes), draw_stamp(random, owner, field));
    }
  }

  std::uint64_t sum_fields(Bytes fields, Key key, std::uint32_t field) const {
    std::uint64_t sum = 0;
    for (; !fields.empty(); fields = fields.subspan(settings_.field_bytes), ++field) {
      sum += checksum_of(fields.first(settings_.field_bytes), key, field);
    }
    return sum;
  }

  std::uint16_t scan_length(Random& random) const {
    return static_cast<std::uint16_t>(settings_.zipfian_scans
                                          ? settings_.min_scan + scan_lengths_.draw(random)
                                          : random.between(settings_.min_scan, settings_.max_scan));
  }

  const Settings settings_;
  const KeyChooser keys_;
  const Zipfian scan_lengths_;
  const Table<std::byte> rows_;
  const Table<PartitionSize> sizes_;
  std::vector<Share> mix_;  // By type.
};

}  // namespace
}  // namespace txtriage::ycsb

std::unique_ptr<txtriage::Definition> txtriage::define_ycsb(Options& options, Schema& schema) {
  return define<ycsb::Ycsb>(options, schema);
}
