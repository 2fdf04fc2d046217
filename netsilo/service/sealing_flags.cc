#include "netsilo/service/sealing_flags.h"

namespace txtriage {
namespace {

sealing::TlsFiles files_of(const CommandLine& flags) {
  return {flags.guarding_path("tls-client-ca"), flags.guarding_path("tls-certificate"),
          flags.guarding_path("tls-key")};
}

}  // namespace

std::vector<Flag> sealing_flags() {
  return {
      {"tls-certificate", "FILE", "Seals connections. TLS listens on --port of TCP", ""},
      {"tls-key", "FILE", "The certificate's private key", ""},
      {"tls-client-ca", "FILE", "Who signs clients' certificates", ""},
      {"tls-socket", "PATH", "A Unix socket on which TLS listens as well", ""},
      {"sealing", "required|optional", "Optional lets plain clients in too. Default: required", ""},
  };
}

Sealing sealing_of(const CommandLine& flags) {
  if (const sealing::TlsFiles files = files_of(flags);
      files.certificate.empty() || files.key.empty()) {
    for (const Flag& flag : sealing_flags()) {
      if (flags.text(flag.name).empty()) continue;
      throw std::invalid_argument("--" + flag.name +
                                  " is for sealing, which needs --tls-certificate and --tls-key");
    }
    return Sealing::kOff;
  }
  if (flags.text("sealing").empty() || flags.either("sealing", "required", "optional")) {
    return Sealing::kRequired;
  }
  return Sealing::kOptional;
}

std::optional<TlsOptions> tls_options(const CommandLine& flags, Address listen,
                                      std::vector<unsigned> cpus) {
  if (sealing_of(flags) == Sealing::kOff) return std::nullopt;
  return TlsOptions{.files = files_of(flags),
                    .listen = listen,
                    .socket_path = flags.text("tls-socket"),
                    .cpus = std::move(cpus)};
}

}  // namespace txtriage
