#include "tests/simulator/campaign.h"

#include <cinttypes>
#include <cstdio>

#include "plumbing/command_line.h"

namespace txtriage::simulator {

void run_campaign(StormOptions first, std::uint64_t seeds) {
  std::uint64_t failed = 0;
  std::map<std::string, std::uint64_t> tally;
  StormOptions options = first;
  for (std::uint64_t done = 1; done <= seeds; ++done, ++options.seed) {
    const StormReport report = run_storm(options);
    for (const auto& [name, count] : report.tally) tally[name] += count;
    for (const std::string& violation : report.violations) {
      std::printf("seed %" PRIu64 ": %s\n", options.seed, violation.c_str());
    }
    failed += !report.violations.empty();
    if (done % 5000 == 0) std::fprintf(stderr, "%" PRIu64 " of %" PRIu64 " seeds\n", done, seeds);
    std::fflush(stdout);
  }
  for (const auto& [name, count] : tally) std::printf("%-30s %12" PRIu64 "\n", name.c_str(), count);
  const std::string verdict =
      std::to_string(failed) + " of " + std::to_string(seeds) + " seeds failed";
  if (failed > 0) throw FailedCheck(verdict);
  std::puts(verdict.c_str());
}

}  // namespace txtriage::simulator
