#include "workloads/shard.h"

#include "netsilo/database/reason.h"
#include "wire/crc32c.h"
#include "workloads/forwarding_executor.h"
#include "workloads/seed_arguments.h"

namespace txtriage {
namespace {

/// A refusal leaves no receipt. Partitions never move, so each copy of the call gets the same one.
class ShardGuard final : public ForwardingExecutor {
 public:
  ShardGuard(const Shard& shard, std::unique_ptr<Executor> executor)
      : ForwardingExecutor(std::move(executor)), shard_(shard) {}

  Execution run(const Call& call, std::span<std::byte> result) override {
    if (const std::uint32_t bytes = write_refusal(call, result); bytes > 0) [[unlikely]] {
      return {.outcome = Outcome::kBadCall, .result_bytes = bytes, .epoch = last_epoch_};
    }
    const Execution execution = executor_->run(call, result);
    last_epoch_ = execution.epoch;
    return execution;
  }

 private:
  /// Returns 0 if the call may run. The engine refuses one that is malformed.
  std::uint32_t write_refusal(const Call& call, std::span<std::byte> result) const {
    const auto& procedures = shard_.schema.procedures;
    if (call.type >= procedures.size() || !procedures[call.type].accepts(call.arguments)) return 0;
    const std::string& name = procedures[call.type].options.name;
    Needs needs(shard_.share);
    try {
      find_needs(call, needs);
    } catch (const std::exception& error) {
      return write_reason(wire::Failure::kThrew, name, std::string("threw: ") + error.what(),
                          result);
    }
    if (needs.spans_servers) {
      return write_reason(wire::Failure::kSpansServers, name,
                          "would span servers, and a transaction runs on one.", result);
    }
    if (!needs.first || shard_.share.owners[*needs.first] == shard_.share.self) return 0;
    const std::string text = wire::encode_elsewhere(
        {needs.first_slot.has_value(), needs.first_slot.value_or(*needs.first)});
    return std::ranges::copy(engine::bytes_of(text), result.begin()).out - result.begin();
  }

  void find_needs(const Call& call, Needs& needs) const {
    const Definition& definition = shard_.definition;
    if (shard_.takes_seeds) return needs.partition(partition_of_seed(definition, call.arguments));
    if (definition.begins_with_key(call.type)) {
      if (const auto key = wire::leading_key(call.arguments)) needs.key(*key);
    }
    definition.locate(call.type, call.arguments, needs);
  }

  const Shard shard_;
  Epoch last_epoch_ = 0;
};

std::string checksum_text(const std::vector<std::uint16_t>& numbers) {
  return std::to_string(wire::crc32c(std::as_bytes(std::span(numbers))));
}

}  // namespace

Share share_of(const wire::Roster& roster, unsigned partitions) {
  const auto require = [](bool holds, const auto&... parts) {
    if (!holds) throw std::runtime_error(engine::sentence_of(parts...));
  };
  require(roster.owners.size() == partitions, "The roster has ", roster.owners.size(),
          " partitions, and the workload has ", partitions, ".");
  require(roster.servers.size() <= partitions, "Each of ", roster.servers.size(),
          " servers needs a partition, and the workload has ", partitions,
          R"(. Raise its "partitions", or TPC-C's "warehouses".)");
  for (std::size_t server = 0; server < roster.servers.size(); ++server) {
    require(!roster.partitions_of(server).empty(), "The roster gives server ", server,
            " no partition.");
  }
  const auto orphan = std::ranges::find(roster.owners, wire::Roster::kNobody);
  require(orphan == roster.owners.end(), "The roster gives partition ",
          orphan - roster.owners.begin(), " to no server.");
  if (roster.servers.size() == 1) return {};
  return {roster.owners, roster.slots, roster.publisher};
}

std::string describe_share(const Share& share) {
  constexpr std::size_t kMostListed = 8;
  const auto first = std::ranges::find(share.owners, share.self) - share.owners.begin();
  const std::vector<std::uint16_t> owned = share.neighbours_of(first);
  std::string text = "the shard with partitions";
  for (std::size_t index = 0; index < std::min(owned.size(), kMostListed); ++index) {
    text += " " + std::to_string(owned[index]);
  }
  if (owned.size() > kMostListed) text += " and more (checksum " + checksum_text(owned) + ")";
  text += " of " + std::to_string(share.owners.size());
  return share.slots.empty() ? text : text + ", slots with checksum " + checksum_text(share.slots);
}

std::unique_ptr<Executor> keep_to(const Shard& shard, std::unique_ptr<Executor> executor) {
  return std::make_unique<ShardGuard>(shard, std::move(executor));
}

}  // namespace txtriage
