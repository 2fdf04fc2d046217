#include "tools/experiments/audit/ledger_audit.h"

namespace txtriage {

void LedgerAudit::note(const client::Completion& completion) {
  const Request& request = completion.request;
  if (request.type != ledger::kPost || request.arguments.size() < sizeof(ledger::Post)) return;
  const bool has_entry = completion.result.size() == sizeof(ledger::Entry);
  records_.push_back(
      {wire::load<ledger::Post>(request.arguments.data()).id,
       has_entry ? wire::load<ledger::Entry>(completion.result.data()) : ledger::Entry{},
       request.partition, completion.status});
}

void LedgerAudit::judge(const Record& record, const ledger::Entry& entry, LedgerVerdict& verdict) {
  verdict.duplicated += entry.runs > 1;
  if (record.status == Status::kCommitted) {
    ++verdict.committed;
    verdict.lost += entry.runs == 0 || entry.position != record.answer.position ||
                    entry.balance != record.answer.balance;
  } else if (record.status == Status::kUnknown) {
    ++verdict.unknown;
  } else {
    verdict.misreported += entry.runs > 0;
  }
}

}  // namespace txtriage
