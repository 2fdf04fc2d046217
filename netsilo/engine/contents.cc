#include "netsilo/engine/contents.h"

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>

namespace txtriage::engine {

void Contents::add_row(TableId table, Key key, Bytes row) {
  Store& store = storage_.stores[table];
  const auto refuse = [&](const char* reason) {
    throw std::runtime_error("Cannot load key " + std::to_string(key) + " into table `" +
                             store.name + "`: " + reason + ".");
  };
  if (row.size() != store.row_bytes) refuse("the row has the wrong number of elements");
  if (store.layout == Layout::kDense && key >= store.capacity) refuse("it is past the capacity");
  Record* record = store.find_or_add(key, finger_, no_scans_, heap_);
  if (record == nullptr) storage_.arena.throw_exhausted();
  if (record->word.load() & kPresent) refuse("it is there already");

  std::memcpy(record->row(), row.data(), row.size());
  record->word.store(kLoadedTid | kPresent, std::memory_order_release);
  for (const IndexDeclaration& index : store.indexes) {
    add(Table<Key>{index.entries}, index.key_of(key, record->row()), key);
  }
}

const std::byte* Contents::get_row(TableId table, Key key) const {
  const Record* record = storage_.stores[table].find(key, finger_);
  return record != nullptr && (record->word.load() & kPresent) ? record->row() : nullptr;
}

void Contents::for_each_row(TableId table,
                            const std::function<void(Key, const std::byte*)>& visit) const {
  const Store::Visitor visit_present = [&](Key key, const Record& record) {
    if (record.word.load() & kPresent) visit(key, record.row());
  };
  for (std::optional<std::uint64_t> cursor = 0; cursor;) {
    cursor = storage_.stores[table].visit_part(*cursor, visit_present);
  }
}

std::vector<std::string> Contents::check_indexes() const {
  std::vector<std::string> violations;
  for (const Store& store : storage_.stores) {
    for (const IndexDeclaration& index : store.indexes) {
      std::int64_t unindexed = 0;
      bool entries_match = true;
      for_each_row(store.id, [&](Key, const std::byte*) { ++unindexed; });
      for_each(Table<Key>{index.entries}, [&](Key key, Key primary) {
        const std::byte* row = get_row(store.id, primary);
        entries_match &= row != nullptr && index.key_of(primary, row) == key;
        --unindexed;
      });
      if (entries_match && unindexed == 0) continue;
      violations.push_back("Index `" + storage_.stores[index.entries].name +
                           "` does not match table `" + store.name + "`.");
    }
  }
  return violations;
}

}  // namespace txtriage::engine
