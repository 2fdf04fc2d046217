#include "workloads/ycsb/answers.h"

#include "workloads/ycsb/calls.h"
#include "workloads/ycsb/values.h"

namespace txtriage::ycsb {
namespace {

template <class Arguments>
Arguments arguments_of(const AnsweredCall& answer) {
  Arguments arguments;
  std::memcpy(&arguments, answer.arguments.data(), sizeof arguments);
  return arguments;
}

bool is_row(const Settings& settings, Bytes row, Owner owner, std::uint32_t field) {
  if (row.size() != settings.read_bytes()) return false;
  if (settings.read_all_fields) field = 0;
  for (; !row.empty(); row = row.subspan(settings.field_bytes), ++field) {
    const Bytes value = row.first(settings.field_bytes);
    if (!is_whole(value) || is_misplaced(value, owner, field)) return false;
  }
  return true;
}

bool has_next_page(const Settings& settings, const AnsweredCall& answer) {
  return arguments_of<Scan>(answer).count > settings.page_rows() &&
         answer.result.size() == settings.page_rows() * settings.read_bytes() + sizeof(Key);
}

// The table may end before the count is reached, but the record that a scan starts at exists.
bool is_page(const Settings& settings, const AnsweredCall& answer) {
  const auto call = arguments_of<Scan>(answer);
  const std::size_t row_bytes = settings.read_bytes();
  Bytes rows = answer.result;
  if (has_next_page(settings, answer)) rows = rows.first(rows.size() - sizeof(Key));
  if (rows.empty() || rows.size() % row_bytes != 0 || rows.size() > call.count * row_bytes) {
    return false;
  }
  Owner owner = answer.arguments.size() == sizeof call ? settings.owner(call.record) : std::nullopt;
  for (; !rows.empty(); rows = rows.subspan(row_bytes), owner.reset()) {
    if (!is_row(settings, rows.first(row_bytes), owner, call.field)) return false;
  }
  return true;
}

bool is_right(const Settings& settings, Operation operation, const AnsweredCall& answer) {
  switch (operation) {
    case kRead:
      return is_row(settings, answer.result, settings.owner(arguments_of<Read>(answer).record),
                    std::to_integer<std::uint32_t>(answer.arguments.back()));
    case kReadModifyWrite: {
      const auto call = arguments_of<Update>(answer);
      return is_row(settings, answer.result, settings.owner(call.record), call.field);
    }
    case kScan:
      return is_page(settings, answer);
    case kInsert:
      return answer.result.size() == sizeof(std::uint64_t);
    default:
      return answer.result.empty();
  }
}

}  // namespace

Finding judge_answer(const Settings& settings, Operation operation, const AnsweredCall& answer) {
  if (!answer.committed) return Finding::kMissed;
  return is_right(settings, operation, answer) ? Finding::kRight : Finding::kWrong;
}

std::size_t continue_scan(const Settings& settings, const AnsweredCall& answer,
                          std::span<std::byte> arguments) {
  if (!has_next_page(settings, answer)) return 0;
  auto rest = arguments_of<Scan>(answer);
  rest.count -= static_cast<std::uint16_t>(settings.page_rows());
  std::memcpy(arguments.data(), &rest, sizeof rest);
  std::ranges::copy(answer.result.last(sizeof(Key)), &arguments[sizeof rest]);
  return sizeof rest + sizeof(Key);
}

}  // namespace txtriage::ycsb
