// netsilo: serves a workload's database.
#include <cstdio>
#include <future>
#include <nlohmann/json.hpp>
#include <numeric>

#include "netsilo/management/operations.h"
#include "netsilo/service/pinning.h"
#include "netsilo/service/server_flags.h"
#include "netsilo/service/worker_threads.h"
#include "plumbing/command_line.h"
#include "tools/cli/native/netsilo_local.h"
#include "tools/cli/native/termination.h"
#include "workloads/catalog.h"

namespace txtriage {
namespace {

using Workers = std::vector<std::unique_ptr<DatabaseWorker>>;

/// Loading can take minutes, so a signal meanwhile ends the program at once.
std::unique_ptr<CheckedDatabase> open_database(const Workload& workload, const ServerFlags& flags,
                                               const Termination& termination) {
  DatabaseOptions options;
  options.workers = flags.server.workers;
  options.on_conflict = flags.return_conflicts ? OnConflict::kReturn : OnConflict::kRetry;
  options.memory_limit_bytes = flags.memory_limit_bytes;
  options.data_directory = flags.data_directory;
  options.on_log_thread = [cpus = flags.log_cpus] {
    if (!cpus.empty()) pin_this_thread(cpus);
  };
  options.on_notice = [](const std::string& line) {
    std::fprintf(stderr, "netsilo: %s\n", line.c_str());
  };
  auto loading = std::async(std::launch::async, [&] { return workload.open(options); });
  while (loading.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (termination.wait_for({})) std::_Exit(0);
  }
  return loading.get();
}

Json answer_local(const Json& request, const Workers& workers, const Workload& workload,
                  const std::stop_token& stop) {
  static std::mutex one_run;
  const std::lock_guard lock(one_run);
  const auto seconds = request.at("seconds").get<double>();
  if (!(seconds > 0 && seconds <= 86400)) {
    throw std::invalid_argument("seconds must be above 0 and at most 86400");
  }
  const LocalRun run =
      run_local(workers, workload, seconds, request.value("seed", std::uint64_t{0}), stop);
  Json json{{"seconds", run.seconds},
            {"transactions", std::reduce(run.by_type.begin(), run.by_type.end())},
            {"aborts", run.aborts}};
  for (std::size_t type = 0; type < run.by_type.size(); ++type) {
    json["mix"][workload.types()[type].name] = run.by_type[type];
  }
  return json;
}

/// Stopping at once is as safe as a crash, and nothing that is held for the log may leave.
[[noreturn]] void fail(const std::string& reason) {
  std::fprintf(stderr, "netsilo: %s\n", reason.c_str());
  std::_Exit(1);
}

void serve(int argc, char** argv) {
  const ServerFlags flags =
      parse_server_flags(argc, argv, "Serves a workload's database over UDP.");
  if (flags.workload.empty()) {
    throw std::invalid_argument(R"(say what to serve, such as --workload '{"name": "ycsb"}')");
  }
  // What is quick to refuse comes before the database loads.
  const std::unique_ptr<Workload> workload = make_workload(flags.workload);
  require_cpus(flags.transport.cpus);
  require_cpus(flags.log_cpus, "--log-cpus");
  const Termination termination;
  Server server(flags.server, catalog_of(*workload, flags.server.workers), Surroundings::real());
  const Transports transports = open_transports(flags.transport);
  const auto database = open_database(*workload, flags, termination);
  restore_connections(server, *database);

  Workers workers;
  std::vector<Worker*> managed;
  for (unsigned index = 0; index < transports.size(); ++index) {
    workers.push_back(
        std::make_unique<DatabaseWorker>(server, index, *transports[index], *database));
    managed.push_back(&workers.back()->worker());
  }
  Operations operations(server, flags.transport, managed);
  const WorkerThreads threads(workers, flags.transport.cpus, *database, fail);

  std::stop_source stopping;
  ManagementSocket management(flags.management_path);
  operations.add_to(management);
  add_check(management, [&] { return database->check(); });
  management.on("local", [&](const Json& request) {
    return answer_local(request, workers, *workload, stopping.get_token());
  });
  if (!flags.management_path.empty()) management.listen();

  std::printf("netsilo: serving on %s:%u, workers: %zu\n",
              format_ip(flags.transport.listen.ip).c_str(), flags.transport.listen.port,
              workers.size());
  std::fflush(stdout);
  termination.wait();
  stopping.request_stop();
}

}  // namespace
}  // namespace txtriage

int main(int argc, char** argv) {
  return txtriage::report_errors("netsilo", argc, argv, txtriage::serve);
}
