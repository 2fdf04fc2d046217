// The command line of netsilo, and of every server that is built on the library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "netsilo/replication/options.h"
#include "netsilo/replication/peers/options.h"
#include "netsilo/server/options.h"
#include "netsilo/service/tls_options.h"
#include "netsilo/transport/transports.h"

namespace txtriage {

struct ServerFlags {
  ServerOptions server;
  TransportOptions transport;
  std::string management_path;
  std::string users_path{};
  std::optional<TlsOptions> tls{};
  std::optional<Address> metrics;
  std::size_t hot_reads_bytes = 0;  ///< 0 without --hot-reads.
  std::string roster{};             ///< JSON, or empty.
  std::optional<unsigned> server_index{};
  std::optional<replication::Options> replication{};  ///< Empty without --replicas.
  peers::Options peers{};

  // These are for the database.
  std::string workload;
  std::string data_directory;
  std::vector<unsigned> log_cpus;
  std::size_t memory_limit_bytes = 0;
  bool return_conflicts = false;

  bool has_client_ca() const { return tls && !tls->files.ca.empty(); }
};

/// Throws std::invalid_argument with one line. With --help, it throws HelpRequest.
ServerFlags parse_server_flags(int argc, char** argv, const std::string& summary);

/// For a program that cannot do without --workload.
const std::string& required_workload(const ServerFlags& flags);

}  // namespace txtriage
