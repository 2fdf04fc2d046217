#include "netsilo/service/database_service.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "netsilo/management/rosters.h"
#include "netsilo/service/access_flags.h"
#include "netsilo/service/pinning.h"
#include "netsilo/service/replica_service.h"
#include "netsilo/transport/xdp/program.h"

namespace txtriage {
namespace {

const ServerFlags& with_usable_cpus(const ServerFlags& flags) {
  require_cpus(flags.transport.cpus);
  require_cpus(flags.log_cpus, "--log-cpus");
  return flags;
}

/// A place that the next server with these flags will look in, if there is any.
std::string crash_note_path(const ServerFlags& flags) {
  if (!flags.data_directory.empty()) return flags.data_directory + "/crashed";
  return flags.management_path.empty() ? "" : flags.management_path + ".crashed";
}

}  // namespace

void log_line(const std::string& line) {
  timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm utc{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%FT%T", gmtime_r(&now.tv_sec, &utc));
  std::fprintf(stderr, "%s.%03ldZ netsilo: %s\n", time.data(), now.tv_nsec / 1'000'000,
               line.c_str());
}

void end_process(const std::string& reason) {
  log_line(reason);
  std::_Exit(1);
}

DatabaseOptions database_options(const ServerFlags& flags) {
  const std::optional<HotMemory>& hot = flags.server.hot_memory;
  return {.workers = flags.server.workers,
          .on_conflict = flags.return_conflicts ? OnConflict::kReturn : OnConflict::kRetry,
          .memory_limit_bytes = flags.memory_limit_bytes,
          .counts_rows = flags.metrics.has_value(),
          .data_directory = flags.data_directory,
          .on_log_thread =
              [cpus = flags.log_cpus] {
                if (!cpus.empty()) pin_this_thread(cpus);
              },
          .on_notice = log_line,
          .versions = hot ? std::optional(versions_in(*hot)) : std::nullopt,
          .replicated = flags.replication.has_value()};
}

DatabaseService::DatabaseService(const ServerFlags& flags, Catalog catalog)
    : flags_(with_usable_cpus(flags)),
      server_(flags.server, std::move(catalog), Surroundings::real()),
      doorkeeper_(server_, flags.users_path, flags.has_client_ca(), log_line),
      sealing_(flags.tls, server_, doorkeeper_),
      transports_(open_transports(flags.transport)),
      management_(flags.management_path) {
  if (flags.replication) replica_ = std::make_unique<ReplicaService>(flags_, transports_);
  if (flags.metrics) metrics_.emplace(*flags.metrics, server_);
  const RosterIdentity self{flags.transport.listen, flags.server_index};
  if (!flags.roster.empty())
    server_.roster.set(read_own_roster(flags.roster, server_.catalog, self));
  add_roster_operation(management_, server_, self, false);
}

DatabaseService::~DatabaseService() {
  stopping_.request_stop();
  if (!replica_ || !replica_->runs()) return;
  unlink(flags_.management_path.c_str());
  std::_Exit(0);
}

void DatabaseService::restore() {
  const std::string note_path = crash_note_path(flags_);
  restore_connections(server_, *database_);
  if (!restore_crashed_calls(server_, *database_, read_crash_notes(note_path))) {
    end_process(database_->durability()->failure());
  }
  unlink(note_path.c_str());
}

void DatabaseService::start(std::shared_ptr<Database> database) {
  database_ = std::move(database);
  if (!replica_) restore();

  std::vector<Worker*> managed;
  for (const auto& transport : transports_) {
    Transport& used = replica_ ? replica_->guard(*transport, *database_->durability()) : *transport;
    workers_.push_back(
        std::make_unique<DatabaseWorker>(server_, workers_.size(), used, *database_));
    managed.push_back(&workers_.back()->worker());
  }
  operations_.emplace(server_, flags_.transport, managed).add_to(management_);
  add_reload(management_, doorkeeper_);
  sealing_.start(management_);
  if (metrics_) metrics_->add(database_);
  crash_watch_.emplace(server_.catalog, crash_note_path(flags_));
  WorkerThreads::StandsBy stands_by;
  if (replica_) {
    replica_->add_to(management_);
    operations_->report_on(replica_->report());
    if (metrics_) metrics_->add(replica_->report());
    stands_by = [this](Transport& transport) { return replica_->stands_by(transport); };
  }
  threads_.emplace(workers_, flags_.transport.cpus, *database_, end_process, stands_by);
}

void DatabaseService::require_primary() const {
  if (replica_) replica_->report().require_primary();
}

void DatabaseService::announce() {
  if (!flags_.management_path.empty()) management_.listen();
  if (replica_) replica_->run(*database_->durability()->copy(), [this] { restore(); });
  const Address& address = flags_.transport.listen;
  if (const auto warning = exposure(flags_.server, address.ip)) log_line(*warning);
  std::printf("netsilo: serving on %s:%u, workers: %zu\n", format_ip(address.ip).c_str(),
              address.port, workers_.size());
  if (const std::string chosen = transports_.front()->description(); !chosen.empty()) {
    std::printf("netsilo: %s\n", chosen.c_str());
  }
  if (const auto& program = flags_.transport.xdp_program) {
    std::printf("netsilo: hot reads on %s\n", program->description().c_str());
  }
  std::fflush(stdout);
}

}  // namespace txtriage
