#include "netsilo/engine/schema.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <stdexcept>

namespace txtriage::engine {
namespace {

constexpr std::size_t kMaxTables = std::numeric_limits<TableId>::max();
constexpr std::size_t kMaxProcedures = 256;

void require_at_most(const std::string& name, std::size_t value, std::size_t limit,
                     const char* what) {
  if (value <= limit) return;
  throw std::runtime_error("`" + name + "` needs " + std::to_string(value) + " " + what +
                           ", and the limit is " + std::to_string(limit) + ".");
}

}  // namespace

TableId Schema::add_table(const TableOptions& options, std::size_t element_bytes) {
  require_at_most(options.name, tables.size() + 1, kMaxTables, "tables");
  require_at_most(options.name, options.elements, kMaxRowBytes, "elements in a row");
  require_at_most(options.name, options.elements * element_bytes, kMaxRowBytes, "bytes in a row");
  if (options.elements == 0 || (options.layout == Layout::kDense && options.capacity == 0)) {
    throw std::runtime_error("Table `" + options.name +
                             "` can hold nothing. Set its elements and, if dense, its capacity.");
  }
  tables.push_back({options, options.elements * element_bytes, {}});
  return static_cast<TableId>(tables.size() - 1);
}

void Schema::add_procedure(Procedure procedure) {
  const ProcedureOptions& options = procedure.options;
  const auto in_identifier = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const auto same_name = [&](const Procedure& other) { return other.options.name == options.name; };
  if (options.name.empty() || !std::ranges::all_of(options.name, in_identifier) ||
      std::ranges::any_of(procedures, same_name)) {
    throw std::runtime_error("Procedure `" + options.name +
                             "` needs a name of its own, made of letters, digits and underscores.");
  }
  require_at_most(options.name, procedures.size() + 1, kMaxProcedures, "procedures");
  require_at_most(options.name, options.result_bytes, kMaxResultBytes, "bytes of result");
  require_at_most(options.name, procedure.fixed_bytes + options.tail_bytes, kMaxArgumentBytes,
                  "bytes of arguments");
  procedures.push_back(std::move(procedure));
}

bool Schema::uses_snapshots() const {
  return std::ranges::any_of(procedures, [](const Procedure& it) { return it.options.snapshot; });
}

const char* engine_version() { return TXTRIAGE_VERSION; }

}  // namespace txtriage::engine
