// The targets that feed changed traffic to one component of a running deployment.

#include "tests/fuzz/targets.h"
#include "tests/fuzz/traffic.h"

namespace txtriage::fuzz {
namespace {

using simulator::Hop;
using simulator::kMillisecond;
using simulator::kServerPort;

std::vector<Hop> recorded(bool (*wanted)(const Hop&)) {
  std::vector<Hop> hops;
  std::ranges::copy_if(recorded_traffic(), std::back_inserter(hops), wanted);
  return hops;
}

void send_all(simulator::World& world, const std::vector<Hop>& hops) {
  for (const Hop& hop : hops) {
    world.network.send(hop);
    world.run_for(5 * simulator::kMicrosecond);
  }
}

}  // namespace

std::string server(wire::Bytes input) {
  static const std::vector<Hop> models =
      recorded([](const Hop& hop) { return hop.port == kServerPort && !hop.to_switch; });
  const auto world = busy_world();
  send_all(*world, changed_frames(input, models));
  world->run_for(kMillisecond);

  for (simulator::ClientHost& host : world->clients) host.restart(true);
  world->settle();
  const std::uint64_t committed = world->checker.count(Status::kCommitted);
  world->clients[0].call(ledger::kLookup, ledger::Lookup{1});
  world->settle();
  return world->checker.count(Status::kCommitted) > committed ? "" : "the server stopped serving";
}

std::string session(wire::Bytes input) {
  static const std::vector<Hop> models = recorded(
      [](const Hop& hop) { return hop.port == simulator::kFirstClientPort && !hop.to_switch; });
  const auto world = busy_world();
  // Half of the inputs find a connect under way, which a changed accept can answer.
  if (input.size() % 2 == 1) world->clients[0].restart(false);
  world->server.stall_until(world->network.now_ns + kMillisecond);
  send_all(*world, changed_frames(input, models));
  world->clients[0].call(ledger::kLookup, ledger::Lookup{1});

  const simulator::Checker& checker = world->checker;
  if (!world->run_until([&] { return checker.unanswered() == 0; })) return "a request never ended";
  return checker.repeated_completions() == 0 ? "" : "a request ended twice";
}

std::string pipeline(wire::Bytes input) {
  const auto world = busy_world();
  std::vector<Hop> hops = changed_frames(input, recorded_traffic());
  for (Hop& hop : hops) hop.to_switch = true;
  // Half of the inputs meet wide queues in place of staging.
  if (input.size() % 2 == 1) world->change_policy("wide");

  std::vector<Hop> strangers = hops;
  for (Hop& hop : strangers) hop.port = kStrangerPort;
  send_all(*world, strangers);
  world->run_until([&] { return world->checker.unanswered() == 0; });
  std::uint64_t transactions = 0;
  for (const auto& worker : world->server.server()->statistics) {
    transactions += worker.transactions.get();
  }
  if (transactions > world->checker.submissions() - world->checker.count(Status::kBadCall)) {
    return "the server ran a stranger's request";
  }
  world->finish();
  const LedgerVerdict& verdict = world->checker.verdict();
  if (verdict.lost + verdict.duplicated + verdict.misreported > 0) {
    return "a stranger made a post get lost or run twice";
  }

  for (Hop& hop : hops) hop.port = kServerPort;
  send_all(*world, hops);
  world->run_for(kMillisecond);
  return "";
}

}  // namespace txtriage::fuzz
