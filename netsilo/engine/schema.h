// The declaration of a database: its tables, secondary indexes and stored procedures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "netsilo/engine/procedure.h"
#include "netsilo/engine/storage/record.h"

namespace txtriage::engine {

inline constexpr std::size_t kMaxRowBytes = std::size_t{64} << 10;
using wire::kMaxArgumentBytes;

enum class Layout : std::uint8_t {
  kDense,   ///< An array, for keys below a capacity. The fastest.
  kHash,    ///< Any keys, one at a time.
  kOrdered  ///< Any keys, and scans.
};

struct TableOptions {
  std::string name;
  Layout layout = Layout::kHash;
  std::uint64_t capacity = 0;  ///< Of a dense table.
  bool constant = false;       ///< Only the loader writes it, so reads need no copy and no check.
  std::size_t elements = 1;    ///< A row is an array of so many `Row`s.
};

using TableId = std::uint16_t;

template <Plain Row>
struct Table {
  TableId id = 0;
};

/// Finds the rows of a table in the order of another key.
template <Plain Row>
struct Index {
  Table<Row> rows;
  Table<Key> entries;
};

/// The keys from `first` to `last`, both included.
struct Range {
  Key first = 0;
  Key last = UINT64_MAX;
  bool descending = false;
};

struct IndexDeclaration {
  TableId entries;
  std::function<Key(Key, const std::byte*)> key_of;
};

struct TableDeclaration {
  TableOptions options;
  std::size_t row_bytes;
  std::vector<IndexDeclaration> indexes;
};

/// Declaring past a limit throws std::runtime_error.
class Schema {
 public:
  template <Plain Row>
  Table<Row> table(const TableOptions& options) {
    return {add_table(options, sizeof(Row))};
  }

  /// `key_of(Key, const Row&)` gives a row's key in the index. It must be unique, so it usually
  /// ends with the primary key. A transaction that would break this is rolled back.
  template <class Row, class KeyOf>
  Index<Row> index(Table<Row> rows, const std::string& name, KeyOf key_of) {
    const Table<Key> entries = table<Key>(
        {.name = name, .layout = Layout::kOrdered, .constant = tables[rows.id].options.constant});
    tables[rows.id].indexes.push_back({entries.id, [key_of](Key key, const std::byte* row) {
                                         return key_of(key, *reinterpret_cast<const Row*>(row));
                                       }});
    return {rows, entries};
  }

  /// Procedures are numbered in the order of their declaration, from 0.
  ///
  /// `run(Transaction&, const Arguments&, Reply&)` returns kCommitted, kRolledBack or kBadCall. It
  /// may be run again after a conflict, so it must change nothing but the transaction and the
  /// reply. `prefetch(const Transaction&, const Arguments&)` runs a few calls ahead. Either may
  /// take the tail as `Bytes` after the arguments.
  template <Plain Arguments, class Run, class Prefetch = std::nullptr_t>
  void procedure(const ProcedureOptions& options, Run run, Prefetch prefetch = nullptr) {
    Procedure added{options, sizeof(Arguments), {}, {}};
    added.run = [run](Transaction& transaction, Bytes bytes, Reply& reply) {
      return decode_and_call<Arguments>(run, transaction, bytes, reply);
    };
    if constexpr (!std::is_null_pointer_v<Prefetch>) {
      added.prefetch = [prefetch](const Transaction& transaction, Bytes bytes) {
        decode_and_call<Arguments>(prefetch, transaction, bytes);
      };
    }
    add_procedure(std::move(added));
  }

  bool uses_snapshots() const;

  std::vector<TableDeclaration> tables;
  std::vector<Procedure> procedures;

 private:
  template <class Arguments, class Function, class Context, class... Rest>
  static auto decode_and_call(const Function& function, Context& context, Bytes bytes,
                              Rest&... rest) {
    Arguments arguments;
    std::memcpy(&arguments, bytes.data(), sizeof arguments);
    if constexpr (std::is_invocable_v<const Function&, Context&, Arguments&, Bytes, Rest&...>) {
      return function(context, arguments, bytes.subspan(sizeof arguments), rest...);
    } else {
      return function(context, arguments, rest...);
    }
  }

  TableId add_table(const TableOptions& options, std::size_t element_bytes);
  void add_procedure(Procedure procedure);
};

/// The version of the engine that is linked in. A workload's library must have the server's.
const char* engine_version();

}  // namespace txtriage::engine
