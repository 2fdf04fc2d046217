// This runs inside other people's programs, so it uses neither getopt's globals nor a library.
#include "netsilo/service/flags.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <sstream>
#include <stdexcept>

namespace txtriage {
namespace {

using Text = const std::string&;

unsigned parse_number(Text text, unsigned least = 0, unsigned most = UINT32_MAX) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < least || number > most) {
    throw std::invalid_argument("'" + text + "' is not a whole number from " +
                                std::to_string(least) + " to " + std::to_string(most));
  }
  return number;
}

std::uint16_t parse_port(Text text) { return parse_number(text, 1, UINT16_MAX); }

wire::Address parse_switch(Text text) {
  const std::size_t colon = text.find(':');
  return {wire::parse_ip(text.substr(0, colon)),
          colon == std::string::npos ? wire::kPort : parse_port(text.substr(colon + 1))};
}

std::vector<unsigned> parse_cpus(Text text) {
  std::vector<unsigned> cpus;
  std::istringstream list(text + ',');
  for (std::string range; std::getline(list, range, ',');) {
    const std::size_t dash = range.find('-');
    const unsigned first = parse_number(range.substr(0, dash), 0, CPU_SETSIZE - 1);
    const unsigned last = dash == std::string::npos
                              ? first
                              : parse_number(range.substr(dash + 1), first, CPU_SETSIZE - 1);
    for (unsigned cpu = first; cpu <= last; ++cpu) cpus.push_back(cpu);
    if (cpus.size() > wire::kMaxWorkers) throw std::invalid_argument("list at most 256");
  }
  return cpus;
}

bool parse_choice(Text text, Text no, Text yes) {
  if (text != no && text != yes) throw std::invalid_argument("use " + no + " or " + yes);
  return text == yes;
}

struct Flag {
  std::string_view name;
  std::string_view value;
  std::string_view help;
  void (*apply)(Flags&, Text);
};

constexpr Flag kFlags[] = {
    {"--workload", "JSON", R"(What to serve, such as {"name": "ycsb"})",
     [](Flags& flags, Text text) { flags.workload = text; }},
    {"--listen", "IP", "The address to serve on (127.0.0.1)",
     [](Flags& flags, Text text) { flags.transport.listen.ip = wire::parse_ip(text); }},
    {"--port", "N", "Worker w takes UDP port N + w (7424, which the switch expects)",
     [](Flags& flags, Text text) { flags.transport.listen.port = parse_port(text); }},
    {"--cpus", "LIST", "A worker for each, such as 0,2-3. A CPU may repeat (one worker)",
     [](Flags& flags, Text text) { flags.transport.cpus = parse_cpus(text); }},
    {"--switch", "IP[:PORT]", "The switch's own address. Without it, batches are dropped",
     [](Flags& flags, Text text) { flags.server.switch_address = parse_switch(text); }},
    {"--mtu", "BYTES", "Of the link to the switch (1500)",
     [](Flags& flags, Text text) { flags.server.mtu = parse_number(text, 1500, 65536); }},
    {"--management", "PATH", "A Unix socket for the controller and for status",
     [](Flags& flags, Text text) { flags.management_path = text; }},
    {"--transport", "NAME", "socket, io_uring or dpdk (socket)",
     [](Flags& flags, Text text) { flags.transport.kind = text; }},
    {"--dpdk", "ARGUMENTS", "For DPDK's EAL (af_packet on the interface that has the address)",
     [](Flags& flags, Text text) { flags.transport.dpdk_arguments = text; }},
    {"--on-conflict", "retry|return", "What the server does when a transaction loses (retry)",
     [](Flags& flags, Text text) {
       flags.return_conflicts = parse_choice(text, "retry", "return");
     }},
    {"--data-dir", "DIR", "Makes the database durable (in memory)",
     [](Flags& flags, Text text) { flags.data_directory = text; }},
    {"--max-connections", "N", "(8192)",
     [](Flags& flags, Text text) { flags.server.max_connections = parse_number(text, 1, 65536); }},
    {"--window", "N", "Requests in flight on each connection, a power of two (32)",
     [](Flags& flags, Text text) { flags.server.window = parse_number(text, 1, 4096); }},
    {"--idle-timeout-ms", "N", "When a silent connection expires (60000)",
     [](Flags& flags, Text text) { flags.server.idle_timeout_ms = parse_number(text, 1); }},
    {"--max-wait-ms", "N", "How long requests may queue before clients are slowed (250)",
     [](Flags& flags, Text text) { flags.server.max_wait_ms = parse_number(text); }},
    {"--deduplication", "on|off", "Off runs copies again, to show that a test notices (on)",
     [](Flags& flags, Text text) {
       flags.server.faults.skip_deduplication = parse_choice(text, "on", "off");
     }},
};

void apply_flag(Flags& flags, Text name, const char* value) {
  const Flag* const flag = std::ranges::find(kFlags, name, &Flag::name);
  if (flag == std::end(kFlags)) {
    throw std::invalid_argument("unknown flag '" + name + "': --help lists the flags");
  }
  try {
    if (value == nullptr) throw std::invalid_argument("give it " + std::string(flag->value));
    flag->apply(flags, value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(name + ": " + error.what());
  }
}

void derive_options(Flags& flags) {
  TransportOptions& transport = flags.transport;
  if (transport.cpus.empty()) transport.cpus = {static_cast<unsigned>(sched_getcpu())};
  if (transport.listen.port + transport.cpus.size() > UINT16_MAX + 1) {
    throw std::invalid_argument("--port: the last worker's port would exceed 65535");
  }
  flags.server.workers = transport.cpus.size();
  transport.switch_address = flags.server.switch_address;
  transport.mtu = flags.server.mtu;
}

}  // namespace

Flags parse_flags(std::span<const char* const> arguments) {
  Flags flags;
  flags.transport.listen.ip = wire::parse_ip("127.0.0.1");
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string argument = *next++;
    if (argument == "--help" || argument == "-h") {
      flags.help = true;
    } else if (const std::size_t equals = argument.find('='); equals != std::string::npos) {
      apply_flag(flags, argument.substr(0, equals), argument.c_str() + equals + 1);
    } else {
      apply_flag(flags, argument, next == arguments.end() ? nullptr : *next++);
    }
  }
  derive_options(flags);
  return flags;
}

std::string describe_flags() {
  std::string text = "Flags, with their defaults in parentheses:\n";
  for (const Flag& flag : kFlags) {
    std::string usage = "  " + std::string(flag.name) + " " + std::string(flag.value);
    usage.resize(30, ' ');
    text += usage + std::string(flag.help) + '\n';
  }
  return text;
}

}  // namespace txtriage
