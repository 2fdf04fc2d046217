// The C interface: checks its callers' arguments, and lets no exception reach them.
#include <bitset>
#include <cstdio>

#include "netsilo/access/doorkeeper.h"
#include "netsilo/library/polled_worker.h"
#include "netsilo/management/metrics.h"
#include "netsilo/management/operations.h"
#include "netsilo/management/rosters.h"
#include "netsilo/service/access_flags.h"
#include "netsilo/service/hot_reads.h"
#include "netsilo/service/pinning.h"
#include "netsilo/service/sealing_service.h"
#include "netsilo/service/server_flags.h"
#include "plumbing/command_line.h"

using namespace txtriage;

struct txtriage_server {
  const ServerFlags flags;
  const Transports transports;

  /// After --help. It has no ports and is stopped, so a program that goes on finds nothing to do.
  const bool showed_help = false;
  std::atomic<bool> stopped = false;
  std::atomic<bool> lost_receipts = false;
  ReceiptKeeper keeper{};
  std::string signatures{};
  std::bitset<256> cacheable{};
  const std::string address =
      format_ip(flags.transport.listen.ip) + ':' + std::to_string(flags.transport.listen.port);
  std::string first_roster = flags.roster;
  std::mutex starting{};  ///< Guards that and `started` against txtriage_server_set_roster.

  RosterIdentity identity() const { return {flags.transport.listen, flags.server_index}; }

  struct Started {
    Started(const txtriage_server& owner, const txtriage_catalog& catalog);

    Server server;
    Doorkeeper doorkeeper;
    const SealingService sealing;
    const std::unique_ptr<OpenChanges> changes;  ///< Null without hot reads.
    std::vector<std::unique_ptr<PolledWorker>> workers;
    std::optional<Operations> operations;
    std::optional<MetricsEndpoint> metrics;
    ManagementSocket management;
  };
  std::unique_ptr<Started> started{};

  Started& running() const {
    if (!started) throw std::logic_error("call txtriage_server_start first");
    if (lost_receipts) throw ReceiptsLost();
    return *started;
  }

  PolledWorker& worker(unsigned index) const {
    if (index >= running().workers.size()) throw std::invalid_argument("there is no such worker");
    return *started->workers[index];
  }
};

namespace {

template <class Ours>
constexpr bool same(int published, Ours ours) {
  return published == static_cast<int>(ours);
}

static_assert(same(TXTRIAGE_COMMITTED, wire::Status::kCommitted) &&
              same(TXTRIAGE_ROLLED_BACK, wire::Status::kRolledBack) &&
              same(TXTRIAGE_CONFLICT, wire::Status::kConflict) &&
              same(TXTRIAGE_BAD_CALL, wire::Status::kBadCall) &&
              same(TXTRIAGE_OUT_OF_RESOURCES, wire::Status::kOutOfResources) &&
              same(TXTRIAGE_OVERLOADED, wire::Status::kOverloaded));
static_assert(same(TXTRIAGE_THREW, wire::Failure::kThrew) &&
              same(TXTRIAGE_REPLY_TOO_LONG, wire::Failure::kReplyTooLong) &&
              same(TXTRIAGE_CRASHED, wire::Failure::kCrashed) &&
              same(TXTRIAGE_ELSEWHERE, wire::Failure::kElsewhere) &&
              same(TXTRIAGE_SPANS_SERVERS, wire::Failure::kSpansServers) &&
              same(TXTRIAGE_FORBIDDEN, wire::Failure::kForbidden));
static_assert(same(TXTRIAGE_MAX_ARGUMENT_BYTES, wire::kMaxArgumentBytes) &&
              same(TXTRIAGE_MAX_LONG_ARGUMENT_BYTES, wire::kMaxLongArgumentBytes) &&
              same(TXTRIAGE_MAX_RESULT_BYTES, wire::kMaxResultBytes));

thread_local std::string last_error;

void complain(const std::string& line) { std::fprintf(stderr, "txtriage: %s\n", line.c_str()); }

template <typename Body>
int guarded(Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    last_error = error.what();
    return -1;
  }
}

wire::Status checked(txtriage_status status) {
  if (static_cast<unsigned>(status) <= TXTRIAGE_OVERLOADED)
    return static_cast<wire::Status>(status);
  throw std::invalid_argument("the status is not a txtriage_status");
}

Catalog copy_catalog(const txtriage_catalog& given, unsigned workers,
                     const std::string& signatures) {
  Catalog catalog;
  catalog.signatures = signatures;
  for (const txtriage_procedure& procedure : std::span(given.procedures, given.procedure_count)) {
    if (procedure.name == nullptr) throw std::invalid_argument("every procedure needs a name");
    catalog.types.push_back({procedure.name, procedure.argument_bytes, procedure.result_bytes});
  }
  if (given.partition_count > UINT16_MAX) {
    throw std::invalid_argument("a server has at most 65535 partitions");
  }
  const bool listed = given.partitions != nullptr && given.partition_count != 0;
  catalog.partitions.resize(given.partition_count == 0 ? workers : given.partition_count);
  for (unsigned index = 0; index < catalog.partitions.size(); ++index) {
    const unsigned in_turn = index % workers;
    const txtriage_partition owners =
        listed ? given.partitions[index] : txtriage_partition{&in_turn, 1};
    catalog.partitions[index].assign(owners.workers, owners.workers + owners.worker_count);
  }
  return catalog;
}

Catalog with_cacheable(Catalog catalog, const std::bitset<256>& cacheable) {
  for (std::size_t type = 0; type < cacheable.size(); ++type) {
    if (!cacheable[type]) continue;
    if (type >= catalog.types.size()) {
      throw std::invalid_argument("the cacheable type " + std::to_string(type) +
                                  " is not in the catalog");
    }
    catalog.types[type].cacheable = true;
  }
  return catalog;
}

template <typename Take>
int take_calls(txtriage_server* server, unsigned worker, const txtriage_call** calls, Take take) {
  return guarded([&] {
    if (server->showed_help) return TXTRIAGE_STOPPED;
    PolledWorker& polled = server->worker(worker);
    if (server->stopped) {
      polled.flush();
      return TXTRIAGE_STOPPED;
    }
    try {
      const auto taken = take(polled);
      *calls = taken.data();
      return static_cast<int>(taken.size());
    } catch (const ReceiptsLost&) {
      server->lost_receipts = true;
      txtriage_server_stop(server);
      throw;
    }
  });
}

int refuse(txtriage_server* server, uint64_t ticket, bool is_slot, unsigned number) {
  return guarded([&] {
    if (number >= (is_slot ? wire::kSlots : UINT16_MAX)) {
      throw std::invalid_argument("there is no such slot or partition");
    }
    server->worker(PolledWorker::worker_of(ticket))
        .refuse(ticket, wire::encode_elsewhere({is_slot, static_cast<std::uint16_t>(number)}));
    return 0;
  });
}

txtriage_server* create(int argc, char** argv) {
  const std::string summary = "Serves a database over UDP.";
  try {
    const ServerFlags flags = with_hot_reads(parse_server_flags(argc, argv, summary));
    if (flags.replication) {
      throw std::invalid_argument("--replicas is for NetSilo: this engine must replicate itself");
    }
    require_cpus(flags.transport.cpus);
    return new txtriage_server{flags, open_transports(flags.transport)};
  } catch (const HelpRequest& help) {
    std::fputs(help.what(), stdout);
    std::fflush(stdout);
    return new txtriage_server{.flags = parse_server_flags(1, argv, summary),
                               .transports = {},
                               .showed_help = true,
                               .stopped = true};
  }
}

}  // namespace

txtriage_server::Started::Started(const txtriage_server& owner, const txtriage_catalog& catalog)
    : server(owner.flags.server,
             with_cacheable(copy_catalog(catalog, owner.flags.server.workers, owner.signatures),
                            owner.cacheable),
             Surroundings::real()),
      doorkeeper(server, owner.flags.users_path, owner.flags.has_client_ca(), complain),
      sealing(owner.flags.tls, server, doorkeeper),
      changes(server.hot_cache ? std::make_unique<OpenChanges>(server.hot_cache->versions)
                               : nullptr),
      management(owner.flags.management_path) {
  if (owner.flags.metrics) metrics.emplace(*owner.flags.metrics, server);
  if (!owner.first_roster.empty()) {
    const auto read = owner.first_roster == owner.flags.roster ? read_own_roster : read_roster;
    server.roster.set(read(owner.first_roster, server.catalog, owner.identity()));
  }
  add_roster_operation(management, server, owner.identity(), true);
  EngineReceipts(server, owner.keeper).restore_connections();
  std::vector<Worker*> managed;
  for (const auto& transport : owner.transports) {
    workers.push_back(std::make_unique<PolledWorker>(server, workers.size(), *transport,
                                                     owner.keeper, changes.get()));
    managed.push_back(&workers.back()->worker());
  }
  operations.emplace(server, owner.flags.transport, managed).add_to(management);
  add_reload(management, doorkeeper);
  sealing.start(management);
  if (const auto warning = exposure(server.options, owner.flags.transport.listen.ip))
    complain(*warning);
  if (catalog.check != nullptr) {
    add_check(management, [check = catalog.check, context = catalog.context] {
      const char* const violation = check(context);
      return violation ? std::vector<std::string>{violation} : std::vector<std::string>{};
    });
  }
  if (!owner.flags.management_path.empty()) management.listen();
}

const char* txtriage_error() { return last_error.c_str(); }

txtriage_server* txtriage_server_create(int argc, char** argv) {
  txtriage_server* server = nullptr;
  guarded([&] {
    server = create(argc, argv);
    return 0;
  });
  return server;
}

int txtriage_server_showed_help(const txtriage_server* server) { return server->showed_help; }

unsigned txtriage_server_workers(const txtriage_server* server) {
  return server->flags.server.workers;
}

const char* txtriage_server_workload(const txtriage_server* server) {
  return server->flags.workload.c_str();
}

const char* txtriage_server_data_directory(const txtriage_server* server) {
  return server->flags.data_directory.c_str();
}

const char* txtriage_server_address(const txtriage_server* server) {
  return server->address.c_str();
}

int txtriage_server_set_signatures(txtriage_server* server, const char* signatures) {
  return guarded([&] {
    if (server->started) throw std::logic_error("set the signatures before the server starts");
    server->signatures = signatures != nullptr ? signatures : "";
    return 0;
  });
}

int txtriage_server_start(txtriage_server* server, const txtriage_catalog* catalog) {
  return guarded([&] {
    if (server->showed_help) return 0;
    const std::lock_guard lock(server->starting);
    if (server->started) throw std::logic_error("the server has already started");
    server->started = std::make_unique<txtriage_server::Started>(*server, *catalog);
    server->keeper.recovered = {};
    return 0;
  });
}

void txtriage_server_stop(txtriage_server* server) {
  server->stopped = true;
  if (const auto& memory = server->flags.server.hot_memory) stop_answering(*memory);
  for (const auto& transport : server->transports) transport->wake();
}

void txtriage_server_destroy(txtriage_server* server) { delete server; }

int txtriage_pin(const txtriage_server* server, unsigned worker) {
  return guarded([&] {
    const std::vector<unsigned>& cpus = server->flags.transport.cpus;
    if (worker < cpus.size() && pin_this_thread(cpus[worker])) return 0;
    throw std::invalid_argument("there is no such worker, or its CPU has been taken away");
  });
}

int txtriage_poll(txtriage_server* server, unsigned worker, int timeout_ms,
                  const txtriage_call** calls) {
  return take_calls(server, worker, calls, [&](PolledWorker& polled) {
    return polled.poll(timeout_ms < 0 ? UINT64_MAX : timeout_ms * 1'000'000ULL);
  });
}

int txtriage_poll_more(txtriage_server* server, unsigned worker, const txtriage_call** calls) {
  return take_calls(server, worker, calls, [](PolledWorker& polled) { return polled.poll_more(); });
}

int txtriage_complete(txtriage_server* server, uint64_t ticket, txtriage_status status,
                      const void* result, size_t result_bytes) {
  return guarded([&] {
    server->worker(PolledWorker::worker_of(ticket))
        .complete(ticket, checked(status), {static_cast<const std::byte*>(result), result_bytes});
    return 0;
  });
}

int txtriage_complete_unknown(txtriage_server* server, uint64_t ticket) {
  return guarded([&] {
    server->worker(PolledWorker::worker_of(ticket)).complete(ticket, wire::Status::kUnknown, {});
    return 0;
  });
}

const char* txtriage_caller(txtriage_server* server, uint64_t ticket) {
  const char* name = nullptr;
  guarded([&] {
    const std::uint16_t connection =
        server->worker(PolledWorker::worker_of(ticket)).connection_of(ticket);
    const Caller* const caller = server->started->server.connections.caller(connection);
    name = caller != nullptr ? caller->name.c_str() : "";
    return 0;
  });
  return name;
}

int txtriage_fail(txtriage_server* server, uint64_t ticket, txtriage_failure cause,
                  const char* what) {
  return guarded([&] {
    if (cause < TXTRIAGE_THREW || cause > TXTRIAGE_FORBIDDEN || cause == TXTRIAGE_ELSEWHERE ||
        what == nullptr) {
      throw std::invalid_argument("a failure needs a txtriage_failure and a text");
    }
    server->worker(PolledWorker::worker_of(ticket))
        .fail(ticket, static_cast<wire::Failure>(cause), what);
    return 0;
  });
}

int txtriage_keep_receipts(txtriage_server* server, txtriage_store_receipts store, void* context) {
  return guarded([&] {
    if (server->started) throw std::logic_error("the server has already started");
    if (store == nullptr) throw std::invalid_argument("receipts need a function that stores them");
    server->keeper = {store, context, {}};
    return 0;
  });
}

int txtriage_restore_receipt(txtriage_server* server, const txtriage_receipt* receipt) {
  return guarded([&] {
    if (server->started || server->keeper.store == nullptr) {
      throw std::logic_error("restore receipts after txtriage_keep_receipts, and before the start");
    }
    server->keeper.restore(*receipt);
    return 0;
  });
}

int txtriage_receipt_of(txtriage_server* server, uint64_t ticket, txtriage_status status,
                        const void* result, size_t result_bytes, txtriage_receipt* receipt) {
  return guarded([&] {
    thread_local std::vector<std::byte> room;
    *receipt = server->worker(PolledWorker::worker_of(ticket))
                   .receipt_of(ticket, checked(status),
                               {static_cast<const std::byte*>(result), result_bytes}, room);
    return 0;
  });
}

int txtriage_flush(txtriage_server* server, unsigned worker) {
  return guarded([&] {
    if (!server->showed_help) server->worker(worker).flush();
    return 0;
  });
}

int txtriage_server_set_roster(txtriage_server* server, const char* roster) {
  return guarded([&] {
    if (roster == nullptr) throw std::invalid_argument("the roster is NULL");
    const std::lock_guard lock(server->starting);
    if (!server->started) {
      server->first_roster = roster;
      return 0;
    }
    Server& running = server->started->server;
    running.roster.set(read_roster(roster, running.catalog, server->identity()));
    return 0;
  });
}

unsigned txtriage_slot_of(const void* key, size_t key_bytes) {
  return wire::slot_of(std::string_view(static_cast<const char*>(key), key_bytes));
}

int txtriage_refuse_slot(txtriage_server* server, uint64_t ticket, unsigned slot) {
  return refuse(server, ticket, true, slot);
}

int txtriage_refuse_partition(txtriage_server* server, uint64_t ticket, unsigned partition) {
  return refuse(server, ticket, false, partition);
}

int txtriage_server_set_cacheable(txtriage_server* server, uint8_t type) {
  return guarded([&] {
    if (server->started)
      throw std::logic_error("mark cacheable procedures before the server starts");
    server->cacheable.set(type);
    return 0;
  });
}

int txtriage_depends(txtriage_server* server, uint64_t ticket, const void* key, size_t key_bytes) {
  return guarded([&] {
    server->worker(PolledWorker::worker_of(ticket))
        .depends(ticket, {static_cast<const std::byte*>(key), key_bytes});
    return 0;
  });
}

int txtriage_changes(txtriage_server* server, uint64_t ticket, const void* key, size_t key_bytes) {
  return guarded([&] {
    server->worker(PolledWorker::worker_of(ticket))
        .changes(ticket, {static_cast<const std::byte*>(key), key_bytes});
    return 0;
  });
}

int txtriage_pause_hot_reads(txtriage_server* server) {
  return guarded([&] {
    if (!server->showed_help && server->running().changes) server->started->changes->begin_any();
    return 0;
  });
}

int txtriage_resume_hot_reads(txtriage_server* server) {
  return guarded([&] {
    if (!server->showed_help && server->running().changes) server->started->changes->end_any();
    return 0;
  });
}
