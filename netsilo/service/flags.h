// The command line of netsilo, and of every server that is built on the library.
#pragma once

#include <span>
#include <string>

#include "netsilo/server/options.h"
#include "netsilo/transport/transports.h"

namespace txtriage {

struct Flags {
  bool help = false;
  ServerOptions server;
  TransportOptions transport;
  std::string management_path;

  // These are for the database.
  std::string workload;
  std::string data_directory;
  bool return_conflicts = false;
};

/// Reads the arguments after the program's name. Throws std::invalid_argument with one line.
Flags parse_flags(std::span<const char* const> arguments);

/// A line for each flag.
std::string describe_flags();

}  // namespace txtriage
