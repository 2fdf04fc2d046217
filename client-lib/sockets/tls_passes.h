// Fetches passes from servers over TLS, a step at a time and on its caller's thread.
#pragma once

#include <map>
#include <memory>

#include "client-lib/core/pass_source.h"
#include "client-lib/sealing.h"
#include "sealing/tls.h"

namespace txtriage::client {

class TlsPasses final : public PassSource {
 public:
  /// `hosts` is the list, such as "a,b:7500", that gave the addresses. Throws
  /// std::invalid_argument for a bad option or file.
  TlsPasses(SealingOptions options, const std::string& hosts, std::span<const Address> addresses);

  /// The same credentials and none of the passes, which a forked child must never share.
  std::shared_ptr<TlsPasses> fresh() const;

  Offer take(Address server, std::size_t wanted, std::uint64_t now_ns) override;
  void discard(Address server, std::uint64_t pass_id) override;
  void vouch_for(Address server) override { names_.try_emplace(server, format_ip(server.ip)); }
  std::optional<Trouble> trouble() const override { return trouble_; }

  /// Why the last handshake with this address failed. It has no text if that did not.
  Trouble trouble_with(Address server) const;

  /// A certificate or password was refused there so recently that no new handshake is due.
  bool just_refused(Address server, std::uint64_t now_ns) const;

 private:
  struct Exchange {
    sealing::TlsStream stream;
    std::uint64_t began_ns;
    std::uint16_t asked;
    std::vector<std::byte> unsent;
    std::vector<std::byte> received{};
  };

  struct Supply {
    std::vector<sealing::Pass> passes;
    std::vector<std::uint64_t> taken;  ///< The ids of those that came with `passes`.
    std::uint64_t stale_ns = 0;
    std::optional<Exchange> exchange;
    std::uint64_t resting_until_ns = 0;
    unsigned failures = 0;
    Trouble trouble;
  };

  TlsPasses(const TlsPasses& other);

  void fetch(Address server, Supply& supply, std::size_t wanted, std::uint64_t now_ns);
  Exchange begin(Address server, std::size_t wanted, std::uint64_t now_ns) const;
  static std::optional<sealing::Verdict> advance(Exchange& exchange, std::uint64_t now_ns);
  std::string name_of(Address server) const;
  void reread_files();

  const SealingOptions options_;
  const std::string first_host_;
  const std::shared_ptr<sealing::TlsContext> context_;
  std::map<Address, std::string> names_;
  std::map<Address, Supply> servers_;
  std::optional<Trouble> trouble_;
};

}  // namespace txtriage::client
