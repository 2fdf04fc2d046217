// Compares what clients were told about their posts with what the ledger holds afterwards.
#pragma once

#include <cstdint>
#include <deque>

#include "client-lib/core/session.h"
#include "workloads/ledger/calls.h"

namespace txtriage {

struct LedgerVerdict {
  std::uint64_t committed = 0;  ///< Posts whose clients were told so.
  std::uint64_t unknown = 0;    ///< Posts whose clients were told that they may have run.

  // Each of these breaks a promise.
  std::uint64_t lost = 0;         ///< Committed, and missing or different in the ledger.
  std::uint64_t duplicated = 0;   ///< Ran more than once.
  std::uint64_t misreported = 0;  ///< Ran, although the client was told that it had not.
};

class LedgerAudit {
 public:
  struct Record {
    std::uint64_t id;
    ledger::Entry answer;
    std::uint16_t partition;
    Status status;
  };

  /// Records the outcome of a post, and ignores other calls.
  void note(const client::Completion& completion);

  const std::deque<Record>& records() const { return records_; }

  /// Adds to `verdict` what follows from the ledger's entry for a record.
  static void judge(const Record& record, const ledger::Entry& entry, LedgerVerdict& verdict);

 private:
  std::deque<Record> records_;
};

}  // namespace txtriage
