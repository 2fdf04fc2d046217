#include "netsilo/service/replica_flags.h"

#include <unistd.h>

#include <sstream>

#include "netsilo/service/sealing_flags.h"
#include "plumbing/file_descriptor.h"
#include "wire/log_messages.h"

namespace txtriage {
namespace {

constexpr std::uint64_t kNsInAMs = 1'000'000;
constexpr std::uint64_t kLeastTimeoutMs = 20;
constexpr std::uint64_t kMostTimeoutMs = 600'000;

static_assert(wire::kLogPort + 1 == wire::kPort);

std::vector<std::string> items_of(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream list(text.empty() ? "" : text + ',');
  for (std::string item; std::getline(list, item, ',');) items.push_back(item);
  return items;
}

peers::TlsFiles tls_files(const CommandLine& flags, const std::string& whose) {
  const auto path = [&](const std::string& name) {
    const std::string& given = flags.guarding_path(whose + name);
    if (!given.empty()) checked(access(given.c_str(), R_OK), "--" + whose + name + " " + given);
    return given;
  };
  peers::TlsFiles files{path("-ca"), path("-certificate"), path("-private-key")};
  if (files.certificate.empty() != files.private_key.empty()) {
    throw std::invalid_argument("--" + whose + "-certificate and --" + whose +
                                "-private-key go together");
  }
  return files;
}

peers::EtcdOptions etcd_options(const CommandLine& flags) {
  peers::EtcdOptions etcd{items_of(flags.text("etcd")), flags.text("etcd-key"),
                          tls_files(flags, "etcd")};
  if (etcd.endpoints.empty()) {
    throw std::invalid_argument("--replicas needs --etcd, such as http://10.0.0.9:2379");
  }
  const bool has_files = !etcd.tls.ca.empty() || !etcd.tls.certificate.empty();
  for (std::string& url : etcd.endpoints) {
    if (url.find('@') != std::string::npos) {
      throw std::invalid_argument("--etcd takes no password. Give --etcd-certificate");
    }
    if (!url.starts_with("https://") && (has_files || !url.starts_with("http://"))) {
      throw std::invalid_argument(
          "--etcd: '" + url + "' must begin with " +
          (has_files ? "https:// to use the TLS files" : "http:// or https://"));
    }
    if (url.ends_with('/')) url.pop_back();
  }
  if (etcd.key.empty()) etcd.key = "/txtriage/" + items_of(flags.text("replicas")).front();
  return etcd;
}

}  // namespace

std::vector<Flag> replica_flags() {
  const replication::Options usual;
  return {
      {"replicas", "IP,IP,...", "Every copy of this server, in the same order on each", ""},
      {"etcd", "URL,...", "Decides which copy is primary", ""},
      {"etcd-key", "KEY", "For this set. Without it, /txtriage/ and the first copy's IP", ""},
      {"min-in-sync", "N", "Copies below which nothing commits. 0 is 2, or 1 of two", "0"},
      {"failure-timeout-ms", "N", "Silence after which a backup takes over",
       std::to_string(usual.failover_timeout_ns / kNsInAMs)},
      {"slow-timeout-ms", "N", "A backup that holds up a commit so long is left out",
       std::to_string(usual.slow_timeout_ns / kNsInAMs)},
      {"replica-ca", "FILE", "Has signed every copy's certificate. It turns on TLS among them", ""},
      {"replica-certificate", "FILE", "Names this copy's IP", ""},
      {"replica-private-key", "FILE", "Of that certificate", ""},
      {"etcd-ca", "FILE", "Has signed etcd's certificate. Without it, the system's", ""},
      {"etcd-certificate", "FILE", "To show to etcd", ""},
      {"etcd-private-key", "FILE", "Of that certificate", ""},
      {"fencing", "on|off", "Off lets a deposed primary go on, to show that a test notices", "on"},
  };
}

std::optional<replication::Options> replication_options(const CommandLine& flags,
                                                        const TransportOptions& transport) {
  if (flags.text("replicas").empty()) {
    for (const Flag& flag : replica_flags()) {
      if (flags.text(flag.name) == flag.fallback) continue;
      throw std::invalid_argument("--" + flag.name + " needs --replicas");
    }
    return std::nullopt;
  }
  // Members meet on the port below worker 0's.
  const auto port = static_cast<std::uint16_t>(flags.number("port", 2, UINT16_MAX) - 1);
  replication::Options options;
  options.self = {transport.listen.ip, port};
  for (const std::string& ip : items_of(flags.text("replicas"))) {
    options.members.push_back({parse_ip(ip), port});
  }
  options.min_in_sync = flags.number("min-in-sync", 0, replication::kMaxMembers);
  options.failover_timeout_ns =
      flags.number("failure-timeout-ms", kLeastTimeoutMs, kMostTimeoutMs) * kNsInAMs;
  options.slow_timeout_ns =
      flags.number("slow-timeout-ms", kLeastTimeoutMs, kMostTimeoutMs) * kNsInAMs;
  options.fencing = flags.either("fencing", "on", "off");
  return replication::validated(options);
}

peers::Options peer_options(const CommandLine& flags, const TransportOptions& transport) {
  peers::Options options;
  if (flags.text("replicas").empty()) return options;
  options.etcd = etcd_options(flags);
  const peers::TlsFiles tls = tls_files(flags, "replica");
  if (tls.ca.empty() != tls.certificate.empty()) {
    throw std::invalid_argument("--replica-ca and --replica-certificate go together");
  }
  if (tls.ca.empty() && sealing_of(flags) != Sealing::kOff) {
    throw std::invalid_argument(
        "--replicas with --tls-certificate needs --replica-ca, --replica-certificate and "
        "--replica-private-key, or connections' keys and rows would reach the copies in the clear");
  }
  if (!tls.ca.empty()) options.tls = tls;
  if (transport.switch_address && transport.listen.port == wire::kPort) {
    options.copying_switch = Address{transport.switch_address->ip, wire::kLogPort};
  }
  options.mtu = transport.mtu;
  return options;
}

}  // namespace txtriage
