#include "netsilo/service/access_flags.h"

namespace txtriage {
namespace {

bool is_loopback(std::uint32_t ip) { return ip >> 24 == 127; }

Verification verification_of(const std::string& mode, std::uint32_t listen_ip, Sealing sealing) {
  if (mode == "auto") {
    if (is_loopback(listen_ip)) return Verification::kOff;
    return sealing == Sealing::kRequired ? Verification::kStrict : Verification::kLenient;
  }
  if (mode == "off") return Verification::kOff;
  if (mode == "lenient") return Verification::kLenient;
  if (mode == "strict") return Verification::kStrict;
  throw std::invalid_argument("--verify-addresses must be auto, off, lenient or strict, not '" +
                              mode + "'");
}

}  // namespace

std::vector<Flag> access_flags() {
  return {
      {"users", "FILE", "Lets in only these, sealed. `txtriage users` writes it", ""},
      {"max-connections-per-address", "N", "More are refused. 0 is no limit", "0"},
      {"verify-addresses", "MODE", "What a forged one can get: off, lenient or strict", "auto"},
  };
}

void read_access_flags(const CommandLine& flags, std::uint32_t listen_ip, ServerOptions& options) {
  options.max_connections_per_address = flags.number("max-connections-per-address", 0, 65536);
  options.verification =
      verification_of(flags.text("verify-addresses"), listen_ip, options.sealing);
  options.has_users = !flags.guarding_path("users").empty();
}

std::optional<std::string> exposure(const ServerOptions& options, std::uint32_t listen_ip) {
  if (is_loopback(listen_ip) || options.sealing == Sealing::kRequired) return std::nullopt;
  return "Warning: whoever reaches " + format_ip(listen_ip) +
         " can call every procedure, unencrypted. docs/security.md says how to seal the server.";
}

}  // namespace txtriage
