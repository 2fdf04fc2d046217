#include "tools/cli/native/load_widening.h"

#include "workloads/ledger/calls.h"

namespace txtriage::client {
namespace {

constexpr std::size_t kLeastWideBytes =
    wire::stride_bytes(wire::SizeClass::kLarge) - sizeof(wire::ResultHead) + 1;

bool is_padding(wire::Bytes bytes) {
  constexpr std::size_t kPeriod = 251;
  std::size_t at = 0;
  return std::ranges::all_of(bytes,
                             [&](std::byte one) { return one == std::byte(at++ % kPeriod); });
}

}  // namespace

GeneratedCall Widening::next(std::span<std::byte> arguments) {
  GeneratedCall call = ledger_.next(arguments);
  if (!widens_(random_)) return call;
  const auto bytes = std::uniform_int_distribution<std::uint16_t>(kLeastWideBytes,
                                                                  wire::kMaxArgumentBytes)(random_);
  if (call.type == ledger::kPost && call.argument_bytes == sizeof(ledger::Post)) {
    std::ranges::fill(arguments.first(bytes).subspan(call.argument_bytes), std::byte{0xa5});
    call.argument_bytes = bytes;
  } else if (call.type == ledger::kBalance && call.argument_bytes == sizeof(ledger::Balance)) {
    auto balance = wire::load<ledger::Balance>(arguments.data());
    balance.padding_bytes = bytes - sizeof(ledger::Account);
    wire::store(arguments.data(), balance);
  }
  return call;
}

void Widening::observe(const Completion& completion) {
  next_.observe(completion);
  if (completion.status != Status::kCommitted) return;
  const Request& request = completion.request;
  counts_.arguments += request.arguments.size() >= kLeastWideBytes;
  // A user's own ledger need not pad its results.
  if (request.type != ledger::kBalance || completion.result.size() <= sizeof(ledger::Account))
    return;
  const wire::Bytes padding = completion.result.subspan(sizeof(ledger::Account));
  const std::size_t asked = wire::load<ledger::Balance>(request.arguments.data()).padding_bytes;
  ++counts_.results;
  counts_.corrupted += padding.size() != asked || !is_padding(padding);
}

}  // namespace txtriage::client
