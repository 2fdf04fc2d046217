// What a server's process has for sealing: the TLS listener, joined to its users and its files.
#pragma once

#include <memory>

#include "netsilo/access/doorkeeper.h"
#include "netsilo/service/tls_options.h"
#include "plumbing/management.h"

namespace txtriage {

class TlsListener;

class SealingService {
 public:
  /// Without options it does nothing. Otherwise it takes its addresses, or throws with one line.
  SealingService(const std::optional<TlsOptions>& options, Server& server, Doorkeeper& doorkeeper);
  ~SealingService();

  /// Takes handshakes from now on, and adds the operation `sealing`, which gives their counts.
  void start(ManagementSocket& management) const;

 private:
  Doorkeeper& doorkeeper_;
  std::unique_ptr<TlsListener> listener_;
};

}  // namespace txtriage
