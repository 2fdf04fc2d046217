// txtriage-ticker: the source of ticks for switches that have no packet generator.

#include "switches/ticker/ticker.h"

#include "plumbing/address.h"
#include "plumbing/command_line.h"
#include "tools/cli/native/termination.h"

namespace txtriage {
namespace {

void tick_until_terminated(int argc, char** argv) {
  const CommandLine flags(argc, argv, "Sends a switch the ticks that drain its stale queues.",
                          {{"interface", "NAME", "Leads to a trusted port of the switch"},
                           {"switch", "IP", "The switch's own address"},
                           {"interval-us", "N", "Between ticks", "1000"}});
  const std::uint64_t interval_ns = flags.number("interval-us", 10, 60'000'000) * 1000;
  const Ticker ticker(flags.text("interface"), parse_ip(flags.text("switch")));
  const Termination termination;
  ticker.run(interval_ns, std::bind_front(&Termination::wait_for, &termination));
}

}  // namespace
}  // namespace txtriage

int main(int argc, char** argv) {
  return txtriage::report_errors("txtriage-ticker", argc, argv, txtriage::tick_until_terminated);
}
