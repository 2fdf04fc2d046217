// txtriage-simulator: runs seeded storms of faults against client, switch and server.

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "plumbing/command_line.h"
#include "tests/simulator/storm.h"

namespace txtriage::simulator {
namespace {

void simulate(int argc, char** argv) {
  const CommandLine flags(argc, argv,
                          "Simulates deployments under faults. Exits with 1 if a promise breaks.",
                          {{"seed", "N", "The first seed", "1"},
                           {"seeds", "N", "How many to run", "1"},
                           {"deduplication", "on|off", "Off must fail", "on"},
                           {"trace", "on|off", "Print every fault and frame", "off"}});
  StormOptions options{flags.number("seed", 0, INT64_MAX),
                       flags.either("deduplication", "on", "off"),
                       flags.either("trace", "on", "off")};
  const std::uint64_t seeds = flags.number("seeds", 1, INT64_MAX);
  std::uint64_t failed = 0;
  std::map<std::string, std::uint64_t> tally;
  for (std::uint64_t done = 1; done <= seeds; ++done, ++options.seed) {
    const StormReport report = run_storm(options);
    for (const auto& [name, count] : report.tally) tally[name] += count;
    for (const std::string& violation : report.violations) {
      std::printf("seed %" PRIu64 ": %s\n", options.seed, violation.c_str());
    }
    failed += !report.violations.empty();
    if (done % 500 == 0) std::fprintf(stderr, "%" PRIu64 " of %" PRIu64 " seeds\n", done, seeds);
    std::fflush(stdout);
  }
  for (const auto& [name, count] : tally) std::printf("%-26s %12" PRIu64 "\n", name.c_str(), count);
  std::printf("%" PRIu64 " of %" PRIu64 " seeds failed\n", failed, seeds);
  if (failed > 0) std::exit(1);
}

}  // namespace
}  // namespace txtriage::simulator

int main(int argc, char** argv) {
  return txtriage::report_errors("txtriage-simulator", argc, argv, txtriage::simulator::simulate);
}
