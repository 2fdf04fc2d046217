// Where a sealed session gets the pass that each of its connects needs.
#pragma once

#include "plumbing/address.h"
#include "sealing/passes.h"

namespace txtriage::client {

/// A server is named by its worker 0. No call waits.
class PassSource {
 public:
  struct Offer {
    std::optional<sealing::Pass> pass{};
    std::uint64_t ask_again_ns = 0;  ///< If there is none yet.
  };

  /// Why no pass has come.
  struct Trouble {
    std::string text;
    bool lasting = false;  ///< A certificate or password was refused.
  };

  virtual ~PassSource() = default;

  /// Never gives a pass twice. `wanted` is how many the session needs in all.
  virtual Offer take(Address server, std::size_t wanted, std::uint64_t now_ns) = 0;

  /// The server does not know this pass, and so may have forgotten those that came with it.
  virtual void discard(Address server, std::uint64_t pass_id) = 0;

  /// The user or a sealed roster has named this address, and not just a datagram.
  virtual void vouch_for(Address server) = 0;

  /// The last, unless passes have come since.
  virtual std::optional<Trouble> trouble() const = 0;
};

}  // namespace txtriage::client
