// When a procedure takes the process down, names it and leaves a note for the next server.
#pragma once

#include <string>
#include <vector>

#include "netsilo/database/database.h"
#include "netsilo/server/options.h"

namespace txtriage {

/// Handles the signals of faults and aborts, and exit. A process has one at a time.
class CrashWatch {
 public:
  /// With an empty path, a crash is only logged. The catalog must outlive this.
  CrashWatch(const Catalog& catalog, std::string note_path);
  ~CrashWatch();
  CrashWatch(const CrashWatch&) = delete;
  CrashWatch& operator=(const CrashWatch&) = delete;

  /// While it lives, a crash of its thread is put down to the call that the executor is running.
  class Thread {
   public:
    explicit Thread(const Executor& executor);
    ~Thread();
    Thread(const Thread&) = delete;
    Thread& operator=(const Thread&) = delete;

   private:
    std::vector<std::byte> spare_stack_;  ///< For the handler, when the real one has overflowed.
  };
};

/// The receipts that earlier servers would have left for the calls that crashed them.
std::vector<Receipt> read_crash_notes(const std::string& path);

}  // namespace txtriage
