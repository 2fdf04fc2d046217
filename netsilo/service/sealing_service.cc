#include "netsilo/service/sealing_service.h"

#include <nlohmann/json.hpp>

#include "netsilo/server/seals.h"
#include "netsilo/service/tls_listener.h"

namespace txtriage {

SealingService::SealingService(const std::optional<TlsOptions>& options, Server& server,
                               Doorkeeper& doorkeeper)
    : doorkeeper_(doorkeeper) {
  if (!options) return;
  TlsOptions tls = *options;
  if (server.options.has_users) {
    tls.authenticate = [&doorkeeper](const Credentials& shown) {
      return doorkeeper.authenticate(shown.certificate_name, shown.user, shown.password);
    };
  }
  std::vector paths{tls.files.certificate, tls.files.key};
  if (!tls.files.ca.empty()) paths.push_back(tls.files.ca);
  listener_ = std::make_unique<TlsListener>(std::move(tls), server.connections.seals()->passes);
  doorkeeper.watch("certificates", std::move(paths), [this] { listener_->reload(); });
}

SealingService::~SealingService() {
  if (listener_) doorkeeper_.stop_watching();
}

void SealingService::start(ManagementSocket& management) const {
  if (!listener_) return;
  listener_->start();
  management.on("sealing", [&counts = listener_->counts()](const Json&) {
    return Json{{"granted", counts.granted.load()},
                {"denied", counts.denied.load()},
                {"failed", counts.failed.load()},
                {"turned_away", counts.turned_away.load()}};
  });
}

}  // namespace txtriage
