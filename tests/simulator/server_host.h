// The production server and engine, running the ledger on the simulated clock and network.
#pragma once

#include <memory>

#include "netsilo/engine/tests/scratch_directory.h"
#include "netsilo/server/database_worker.h"
#include "tests/simulator/setup.h"
#include "tests/simulator/simulated_nic.h"
#include "workloads/ledger/calls.h"
#include "workloads/random.h"
#include "workloads/workload.h"

namespace txtriage::simulator {

class ServerHost {
 public:
  ServerHost(const Setup& setup, Network& network);

  /// Like kill -9: nothing is flushed or answered.
  void kill();
  void start();

  /// Null while it is down.
  Server* server() { return server_.get(); }
  std::uint32_t remote_key() const { return remote_key_; }

  void arrive(const frame::Datagram& datagram);
  void step();
  std::uint64_t next_ns() const;

  /// Until then its workers do not run, or its log is not flushed.
  void stall_until(std::uint64_t time_ns) { stalled_until_ns_ = time_ns; }
  void hold_log_until(std::uint64_t time_ns) { next_flush_ns_ = time_ns; }

  /// These end the server, and read the database that a restart would find.
  std::vector<ledger::Entry> final_entries(std::span<const std::uint64_t> ids);
  std::vector<std::string> final_violations();

 private:
  struct RunningWorker {
    RunningWorker(ServerHost& host, unsigned index);

    SimulatedNic nic;
    DatabaseWorker worker;
    std::uint64_t due_ns = UINT64_MAX;
  };

  void open_database();

  const Setup& setup_;
  Network& network_;
  Random random_;
  std::optional<std::uint32_t> first_sequence_ = setup_.first_sequence;
  std::unique_ptr<Workload> workload_;
  std::optional<engine::ScratchDirectory> directory_;
  std::unique_ptr<CheckedDatabase> database_;
  std::unique_ptr<Server> server_;
  std::vector<std::unique_ptr<RunningWorker>> workers_;
  std::uint32_t remote_key_ = 0;
  std::uint64_t next_flush_ns_ = 0;
  std::uint64_t stalled_until_ns_ = 0;
};

}  // namespace txtriage::simulator
