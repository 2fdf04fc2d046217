// The one interface through which the server reaches a database engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace txtriage {

/// The longest result a procedure may return.
inline constexpr std::size_t kMaxResultBytes = std::size_t{128} * 1024;

/// One invocation of a stored procedure. The arguments are untrusted and may be unaligned.
struct Call {
  std::uint8_t type = 0;
  std::span<const std::byte> arguments;
};

enum class Outcome : std::uint8_t {
  kCommitted,
  kRolledBack,     ///< The procedure chose to abort. It may still have a result.
  kConflict,       ///< Lost to a concurrent transaction, and not retried.
  kBadCall,        ///< No such procedure, or arguments that it refuses.
  kOutOfResources  ///< Memory or another bound ran out. Nothing was changed.
};

struct Execution {
  Outcome outcome = Outcome::kCommitted;
  std::uint32_t result_bytes = 0;
  std::uint32_t aborts = 0;  ///< Attempts lost to conflicts, retried or not.
};

/// One worker's way into the database. Only that worker's thread uses it.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Announces the calls that are about to run, so that the engine can prefetch their rows.
  virtual void begin_batch(std::span<const Call> calls) = 0;

  /// Runs one transaction. `result` has room for kMaxResultBytes.
  virtual Execution run(const Call& call, std::span<std::byte> result) = 0;

  /// Ends the batch. The worker may now sleep for any time without holding up the others.
  virtual void end_batch() = 0;
};

class Database {
 public:
  virtual ~Database() = default;

  /// Any worker can run any partition.
  virtual std::unique_ptr<Executor> executor(unsigned worker) = 0;
};

}  // namespace txtriage
