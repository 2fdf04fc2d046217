#include "client-lib/load/service.h"

#include <sys/eventfd.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "client-lib/load/mix.h"

namespace txtriage::client {
namespace {

constexpr double kMaxSeconds = 86400;

/// `connect` fails when no connection has opened for this long.
constexpr double kConnectPatienceSeconds = 10;

std::uint64_t nanoseconds(double seconds) { return static_cast<std::uint64_t>(seconds * 1e9); }

std::runtime_error connect_failure(const Router& router, bool refused) {
  if (const auto trouble = router.sealing_trouble()) return std::runtime_error(trouble->text);
  return std::runtime_error(
      "only " + std::to_string(router.open_count()) + " of " +
      std::to_string(router.connection_count()) + " clients connected: " +
      (refused ? "the server is full, or this address or user has all that it may"
               : "the server does not answer; check its address and that it is running"));
}

}  // namespace

LoadService::LoadService(const SessionOptions& options, LoadSource source,
                         const std::string& socket_path)
    : driver_(options, source.seed),
      source_(std::move(source)),
      wake_(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")),
      management_(socket_path) {
  management_.on("connect", [this](const Json& request) { return connect(request); });
  management_.on("run", [this](const Json& request) { return run_workload(request); });
  management_.on("stop", [this](const Json&) {
    aside([this](std::uint64_t now_ns) { driver_.stop(now_ns); });
    return Json::object();
  });
}

LoadService::~LoadService() {
  errands_.close();
  asides_.close();
}

void LoadService::aside(const std::function<void(std::uint64_t now_ns)>& work) {
  asides_.perform({work, [](std::uint64_t) { return true; }});
}

Json LoadService::connect(const Json& request) {
  const auto clients =
      static_cast<std::uint32_t>(number_in(request, "clients", -1, 0, Session::kMaxConnections));
  const std::uint64_t patience_ns =
      nanoseconds(number_in(request, "seconds", kConnectPatienceSeconds, 0, kMaxSeconds));
  Router& router = driver_.router();
  std::uint64_t progress_ns = 0;
  std::uint64_t refusals = 0;
  std::uint32_t most_open = 0;
  std::uint32_t lanes = 0;
  std::size_t servers = 0;
  const auto begin = [&](std::uint64_t now_ns) {
    router.resize(clients, now_ns);
    progress_ns = now_ns;
    refusals = router.counts().refusals;
  };
  const auto finished = [&](std::uint64_t now_ns) {
    if (router.open_count() > most_open) progress_ns = now_ns;
    most_open = std::max(most_open, router.open_count());
    lanes = router.front().lanes();
    servers = router.roster() != nullptr ? router.roster()->servers.size() : 1;
    if (router.open_count() == router.connection_count() &&
        (clients == 0 || !router.awaits_roster()))
      return true;
    if (now_ns - progress_ns < patience_ns) return false;
    throw connect_failure(router, router.counts().refusals > refusals);
  };
  errands_.perform({begin, finished});
  Json answer{{"clients", clients}, {"window", lanes}};
  if (servers > 1) answer["servers"] = servers;
  return answer;
}

RunPlan LoadService::plan_of(const Json& request) {
  constexpr double kMaxInFlight = Session::kMaxConnections * Connection::kMaxLanes;
  const RunPlan plan{
      .warmup_ns = nanoseconds(number_in(request, "warmup_seconds", 0, 0, kMaxSeconds)),
      .measured_ns = nanoseconds(number_in(request, "seconds", -1, 0.001, kMaxSeconds)),
      .clients =
          static_cast<std::uint32_t>(number_in(request, "clients", 0, 0, Session::kMaxConnections)),
      .in_flight = static_cast<std::uint32_t>(number_in(request, "in_flight", 0, 0, kMaxInFlight)),
      .rate_per_s = number_in(request, "rate", 0, 0, 1e9),
      .together = static_cast<std::uint32_t>(number_in(request, "together", 1, 1, kMaxInFlight)),
      .priority = static_cast<std::uint8_t>(number_in(request, "priority", 0, 0, UINT8_MAX)),
      .pipelined = request.value("pipelined", false)};
  if ((plan.in_flight > 0) == (plan.rate_per_s > 0)) {
    throw std::invalid_argument("give either 'in_flight' for a closed loop or 'rate' for an open");
  }
  if (plan.rate_per_s > 0 && plan.rate_per_s < 0.001) {
    throw std::invalid_argument("'rate' must be at least 0.001 transactions a second");
  }
  return plan;
}

Json LoadService::run_workload(const Json& request) {
  const RunPlan plan = plan_of(request);
  if (!request.contains("mix")) return run(plan, generator(), nullptr);
  Mix mix(generator(), weights_of(request["mix"]), source_.type_names, mix_random_);
  return run(plan, mix, nullptr);
}

std::vector<double> LoadService::weights_of(const Json& mix) const {
  const std::vector<std::string>& names = source_.type_names;
  if (!mix.is_object()) throw std::invalid_argument("'mix' must give procedures' names weights");
  std::vector<double> weights(names.size());
  for (const auto& [name, weight] : mix.items()) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw std::invalid_argument("the mix has '" + name + "', and the workload does not");
    }
    weights[found - names.begin()] = number_in(mix, name, 0, 0, 1e9);
  }
  if (std::ranges::max(weights) == 0) throw std::invalid_argument("'mix' needs a weight above 0");
  return weights;
}

Json LoadService::run(RunPlan plan, Generator& generator, RunObserver* observer) {
  RunReport report;
  const auto begin = [&](std::uint64_t now_ns) {
    if (plan.clients == 0) plan.clients = driver_.router().front().size();
    if (const wire::Roster* roster = driver_.router().roster()) source_.on_roster(*roster);
    driver_.start(plan, generator, observer, now_ns);
  };
  const auto finished = [&](std::uint64_t) {
    if (!driver_.finished()) return false;
    report = driver_.report();
    return true;
  };
  errands_.perform({begin, finished});
  if (!report.error.empty()) throw std::runtime_error(report.error);
  return describe(report);
}

Json LoadService::describe(const RunReport& report) const {
  Json mix = Json::object();
  Json latencies = Json::object();
  for (std::size_t type = 0; type < source_.type_names.size(); ++type) {
    const std::string& name = source_.type_names[type];
    mix[name] = report.completed_by_type.at(type);
    if (type >= report.latency_ns_by_type.size()) continue;
    if (auto used = report.latency_ns_by_type[type].buckets(); !used.empty())
      latencies[name] = used;
  }
  return {{"seconds", static_cast<double>(report.ended_ns - report.started_ns) * 1e-9},
          {"started_ns", report.started_ns},
          {"ended_ns", report.ended_ns},
          {"completed", report.completed},
          {"rolled_back", report.rolled_back},
          {"conflicts", report.conflicts},
          {"retries", report.retries},
          {"mix", std::move(mix)},
          {"latency_ns", report.latency_ns.buckets()},
          {"latency_ns_by_procedure", std::move(latencies)},
          {"late_ns", report.late_ns},
          {"sent", report.sent},
          {"bundles", report.bundles},
          {"failed", report.failed},
          {"wrong", report.wrong},
          {"unknown", report.unknown},
          {"unsent", report.unsent},
          {"completed_by_server", report.completed_by_server},
          {"failovers", report.failovers},
          {"longest_gap_ns", report.longest_gap_ns},
          {"busy_share", report.busy_share}};
}

}  // namespace txtriage::client
