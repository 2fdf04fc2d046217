// Makes some of the ledger's calls and results too long for the narrow size classes.
#pragma once

#include <random>

#include "client-lib/load/driver.h"

namespace txtriage::client {

class Widening final : public Generator, public RunObserver {
 public:
  /// Of calls that committed.
  struct Counts {
    std::uint64_t arguments = 0;
    std::uint64_t results = 0;
    std::uint64_t corrupted = 0;  ///< Results whose padding was not what they asked for.
  };

  /// Pads `share` of the posts' arguments and of the balances' results. `next` sees every
  /// completion too.
  Widening(Generator& ledger, double share, RunObserver& next, std::uint64_t seed)
      : ledger_(ledger), next_(next), widens_(share), random_(seed) {}

  GeneratedCall next(std::span<std::byte> arguments) override;
  void observe(const Completion& completion) override;

  const Counts& counts() const { return counts_; }

 private:
  Generator& ledger_;
  RunObserver& next_;
  std::bernoulli_distribution widens_;
  std::mt19937_64 random_;
  Counts counts_;
};

}  // namespace txtriage::client
