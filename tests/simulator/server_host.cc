#include "tests/simulator/server_host.h"

#include <unistd.h>

#include "workloads/catalog.h"
#include "workloads/tests/caller.h"

namespace txtriage::simulator {
namespace {

constexpr std::uint32_t kMaxFlushIntervalUs = 8000;

/// A simulated crash cannot undo a write, so syncing to a real disk would only be slower.
std::filesystem::path place_for_logs() {
  return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
}

ServerOptions server_options(const Setup& setup, std::optional<std::uint32_t> first_sequence) {
  return {.workers = setup.workers,
          .switch_address = Address{kSwitch.ip, wire::kPort},
          .mtu = 9000,
          .max_connections = setup.max_connections,
          .window = setup.window,
          .idle_timeout_ms = setup.idle_timeout_ms,
          .max_wait_ms = setup.max_wait_ms,
          .faults = {!setup.deduplication, first_sequence}};
}

}  // namespace

ServerHost::RunningWorker::RunningWorker(ServerHost& host, unsigned index)
    : nic(host.network_, index, host.setup_.ring_slots, host.remote_key_),
      worker(*host.server_, index, nic, *host.database_) {}

ServerHost::ServerHost(const Setup& setup, Network& network)
    : setup_(setup),
      network_(network),
      random_(setup.seed ^ 0x5e57e5),
      workload_(make_workload(R"({"name": "ledger", "accounts": )" + std::to_string(kAccounts) +
                              R"(, "partitions": )" + std::to_string(setup.partitions) + "}")) {
  if (setup.durable) directory_.emplace(place_for_logs());
  start();
}

void ServerHost::open_database() {
  if (database_) return;
  database_ = workload_->open({.workers = setup_.workers,
                               .memory_limit_bytes = std::size_t{256} << 20,
                               .data_directory = directory_ ? directory_->path() : "",
                               .commit_interval_us = 0,
                               .checkpoint_after_bytes = std::size_t{16} << 10});
}

void ServerHost::start() {
  if (server_) return;
  open_database();
  // After a restart, only a random first sequence number tells old entries from new ones.
  server_ = std::make_unique<Server>(
      server_options(setup_, std::exchange(first_sequence_, std::nullopt)),
      catalog_of(*workload_, setup_.workers),
      Surroundings{[this] { return network_.now_ns; }, [this] { return random_.next(); }});
  restore_connections(*server_, *database_);
  remote_key_ = random_.below(UINT32_MAX);
  for (unsigned index = 0; index < setup_.workers; ++index) {
    workers_.push_back(std::make_unique<RunningWorker>(*this, index));
  }
}

void ServerHost::kill() {
  workers_.clear();
  server_.reset();
  if (setup_.durable) database_.reset();
}

void ServerHost::arrive(const frame::Datagram& datagram) {
  for (const auto& running : workers_) {
    running->nic.arrive(datagram);
    if (running->nic.has_datagrams() && running->due_ns == UINT64_MAX) {
      running->due_ns = network_.now_ns + random_.below(setup_.service_us + 1) * kMicrosecond;
    }
  }
}

void ServerHost::step() {
  const std::uint64_t now_ns = network_.now_ns;
  if (!server_ || now_ns < stalled_until_ns_) return;
  const bool flushing = now_ns >= next_flush_ns_;
  if (flushing) {
    if (setup_.durable) database_->durability()->flush();
    next_flush_ns_ = now_ns + random_.between(100, kMaxFlushIntervalUs) * kMicrosecond;
  }
  for (const auto& running : workers_) {
    // A flush wakes the workers a little later, so a crash can come between it and the answers.
    if (running->due_ns <= now_ns) {
      running->worker.step(0);
      running->due_ns = running->nic.has_datagrams() ? now_ns + kMicrosecond : UINT64_MAX;
    }
    if (flushing) running->due_ns = std::min(running->due_ns, now_ns + 200 * kMicrosecond);
  }
}

std::uint64_t ServerHost::next_ns() const {
  if (!server_) return UINT64_MAX;
  std::uint64_t next = next_flush_ns_;
  for (const auto& running : workers_) next = std::min(next, running->due_ns);
  return std::max(next, stalled_until_ns_);
}

std::vector<ledger::Entry> ServerHost::final_entries(std::span<const std::uint64_t> ids) {
  kill();
  open_database();
  Caller caller(*database_);
  std::vector<ledger::Entry> entries;
  for (const std::uint64_t id : ids) {
    const bool found = caller.call(ledger::kLookup, ledger::Lookup{id}) == Outcome::kCommitted;
    entries.push_back(found ? caller.result<ledger::Entry>() : ledger::Entry{});
  }
  return entries;
}

std::vector<std::string> ServerHost::final_violations() {
  kill();
  open_database();
  return database_->check();
}

}  // namespace txtriage::simulator
