#include "tools/cli/native/load_setup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client-lib/sockets/seed.h"
#include "client-lib/sockets/tls_passes.h"
#include "plumbing/password_file.h"
#include "tools/cli/native/load_ledger.h"
#include "workloads/workload.h"

namespace txtriage::client {
namespace {

std::string read_password(const std::string& path) {
  const std::vector<std::string> lines = read_password_file(path);
  if (!lines.empty() && !lines.front().empty()) return lines.front();
  throw std::invalid_argument(path + " has no password on its first line");
}

SealingOptions sealing_of(const std::string& text) {
  static const std::map<std::string, std::string SealingOptions::*> kKeys{
      {"ca", &SealingOptions::ca},
      {"server_name", &SealingOptions::server_name},
      {"certificate", &SealingOptions::certificate},
      {"key", &SealingOptions::key},
      {"user", &SealingOptions::user},
      {"password_file", &SealingOptions::password},
      {"socket", &SealingOptions::socket}};
  const Json given = Json::parse(text, nullptr, false);
  if (!given.is_object())
    throw std::invalid_argument(R"(sealing must be JSON, such as {"ca": "ca.pem"})");
  SealingOptions options;
  for (auto field = given.begin(); field != given.end(); ++field) {
    if (!kKeys.contains(field.key()) || !field->is_string()) {
      throw std::invalid_argument("sealing cannot take '" + field.key() +
                                  "': it has the strings ca, server_name, certificate, key, user, "
                                  "password_file and socket");
    }
    options.*kKeys.at(field.key()) = field->get<std::string>();
  }
  if (!options.password.empty()) options.password = read_password(options.password);
  return options;
}

}  // namespace

std::unique_ptr<LoadService> make_load_service(const LoadSettings& settings) {
  const std::shared_ptr<Workload> workload = make_workload(settings.workload);
  LoadSource source{workload->generator(settings.seed), settings.seed, {}};
  source.on_roster = [workload](const wire::Roster& roster) {
    try {
      workload->share_out(roster);
    } catch (const std::runtime_error&) {
      // The servers are of an engine that shares its data out by itself, and any call will do.
    }
  };
  SessionOptions options{.seed = fresh_seed(),
                         .max_argument_bytes = 0,
                         .give_up_ns = static_cast<std::uint64_t>(
                             std::clamp(settings.timeout_seconds, 0., 1e9) * 1e9)};
  for (const TransactionType& type : workload->types()) {
    source.type_names.push_back(type.name);
    options.max_argument_bytes =
        std::max<std::size_t>(options.max_argument_bytes, type.argument_bytes);
  }
  if (!settings.sealing.empty()) {
    options.passes = std::make_shared<TlsPasses>(sealing_of(settings.sealing), settings.hosts,
                                                 settings.addresses);
  }
  auto service = std::make_unique<LoadService>(options, std::move(source), settings.management);
  if (Json::parse(settings.workload)["name"] == "ledger") add_ledger_operations(*service);
  return service;
}

}  // namespace txtriage::client
