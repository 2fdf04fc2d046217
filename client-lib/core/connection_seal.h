// What a client keeps of a sealed connection, from its pass on (docs/sealing.md).
#pragma once

#include <memory>

#include "sealing/packets.h"

namespace txtriage::client {

struct ConnectionSeal {
  explicit ConnectionSeal(const sealing::Keys& keys)
      : to_server(keys.to_server), to_client(keys.to_client) {}

  [[gnu::always_inline]] void prefetch_for_sealing() const {
    __builtin_prefetch(this);
    to_server.prefetch();
  }

  sealing::Era era = 0;
  std::uint32_t first_sequence = 0;
  std::uint32_t sent = 0;  ///< The counter of the last wrapped message.

  /// Somebody has said that the server lacks the connection, and the server has said nothing since.
  bool disowned = false;
  unsigned asked = 0;  ///< Keep-alives since then.

  sealing::Aead to_server;
  sealing::Aead to_client;
};

/// That of a connect which had no answer when the client went on to another replica.
struct ParkedPass {
  std::uint64_t id = 0;
  std::unique_ptr<ConnectionSeal> seal;
};

}  // namespace txtriage::client
