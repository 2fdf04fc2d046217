// Makes a database's procedures take simulated time, and crash when asked to.
#pragma once

#include <optional>
#include <set>

#include "netsilo/database/database.h"
#include "tests/simulator/checker.h"

namespace txtriage::simulator {

/// Thrown through the server, which must then be killed. It is what CrashWatch would have noted.
struct Crash {
  Receipt note;
};

/// It outlives the servers.
struct Troubles {
  std::uint64_t balance_ns = 0;  ///< What `balance` takes. The other procedures take no time.
  std::uint64_t spent_ns = 0;
  std::optional<unsigned> calls_until_crash{};
  std::set<std::uint64_t> crashed_identities{};
};

class TroubledDatabase final : public Database {
 public:
  TroubledDatabase(Database& real, Troubles& troubles, Checker& checker)
      : real_(real), troubles_(troubles), checker_(checker) {}

  std::unique_ptr<Executor> executor(unsigned worker) override;
  Durability* durability() override { return real_.durability(); }

 private:
  class TroubledExecutor;

  Database& real_;
  Troubles& troubles_;
  Checker& checker_;
};

}  // namespace txtriage::simulator
