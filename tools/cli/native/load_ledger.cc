#include "tools/cli/native/load_ledger.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "tools/cli/native/load_widening.h"
#include "tools/experiments/audit/ledger_audit.h"

namespace txtriage::client {
namespace {

using Record = LedgerAudit::Record;

/// A gigabyte of records.
constexpr std::size_t kMaxRecords = std::size_t{1} << 25;

/// Looks up some records' posts. Those whose lookups do not commit are left over.
class Lookups final : public Generator, public RunObserver {
 public:
  Lookups(const std::vector<const Record*>& records, LedgerVerdict& verdict)
      : records_(records), verdict_(verdict) {}

  GeneratedCall next(std::span<std::byte> arguments) override {
    const Record* const record = records_[sent_++];
    unanswered_.emplace(record->id, record);
    wire::store(arguments.data(), ledger::Lookup{record->id});
    return {ledger::kLookup, 0, record->partition, sizeof(ledger::Lookup)};
  }

  void observe(const Completion& lookup) override {
    if (lookup.status != Status::kCommitted || lookup.result.size() != sizeof(ledger::Entry))
      return;
    const auto id = wire::load<ledger::Lookup>(lookup.request.arguments.data()).id;
    const Record* const record = unanswered_.extract(id).mapped();
    LedgerAudit::judge(*record, wire::load<ledger::Entry>(lookup.result.data()), verdict_);
  }

  std::vector<const Record*> left_over() const {
    std::vector left(records_.begin() + static_cast<std::ptrdiff_t>(sent_), records_.end());
    for (const auto& [id, record] : unanswered_) left.push_back(record);
    return left;
  }

 private:
  const std::vector<const Record*>& records_;
  LedgerVerdict& verdict_;
  std::size_t sent_ = 0;
  std::unordered_multimap<std::uint64_t, const Record*> unanswered_;
};

class LedgerOperations final : RunObserver {
 public:
  explicit LedgerOperations(LoadService& service) : service_(service) {}

  Json run(const Json& request) {
    const std::lock_guard lock(mutex_);
    RunPlan plan = LoadService::plan_of(request);
    plan.max_calls = kMaxRecords - audit_.records().size();
    if (plan.max_calls == 0) throw std::runtime_error("the record is full: audit with 'forget'");
    Widening calls(service_.generator(), number_in(request, "wide", 0, 0, 1), *this,
                   audit_.records().size());
    Json report = service_.run(plan, calls, &calls);
    report["wide_arguments"] = calls.counts().arguments;
    report["wide_results"] = calls.counts().results;
    report["corrupted"] = calls.counts().corrupted;
    return report;
  }

  Json audit(const Json& request) {
    // A connection that died unnoticed fails its first lookups, so they get further chances.
    constexpr unsigned kPasses = 4;
    const std::lock_guard lock(mutex_);
    const bool forget = request.value("forget", false);
    RunPlan plan{
        .measured_ns = static_cast<std::uint64_t>(number_in(request, "seconds", 150, 0, 1e5) * 1e9),
        .in_flight = static_cast<std::uint32_t>(number_in(request, "in_flight", 32, 1, 1e6))};
    std::vector<const Record*> records;
    for (const Record& record : audit_.records()) records.push_back(&record);

    LedgerVerdict verdict;
    for (unsigned pass = 0; pass < kPasses && !records.empty(); ++pass) {
      Lookups lookups(records, verdict);
      plan.max_calls = records.size();
      service_.run(plan, lookups, &lookups);
      records = lookups.left_over();
    }
    const std::size_t unchecked = records.size();
    if (forget && unchecked == 0) audit_ = {};
    return {{"committed", verdict.committed},     {"lost", verdict.lost},
            {"duplicated", verdict.duplicated},   {"unknown", verdict.unknown},
            {"misreported", verdict.misreported}, {"unchecked", unchecked}};
  }

 private:
  void observe(const Completion& completion) override { audit_.note(completion); }

  LoadService& service_;
  std::mutex mutex_;
  LedgerAudit audit_;
};

}  // namespace

void add_ledger_operations(LoadService& service) {
  const auto ledger = std::make_shared<LedgerOperations>(service);
  service.management().on("ledger", [ledger](const Json& request) { return ledger->run(request); });
  service.management().on("audit",
                          [ledger](const Json& request) { return ledger->audit(request); });
}

}  // namespace txtriage::client
