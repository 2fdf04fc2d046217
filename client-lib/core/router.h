// A service as a client sees it: a session for each server that it needs, and the roster that says
// which that is. Like a session, it has no socket, clock or thread.
//
// Here servers are numbered in the order that they were met, so a new roster changes no number.
#pragma once

#include <map>
#include <memory>

#include "client-lib/core/remote.h"
#include "wire/roster.h"

namespace txtriage::client {

struct Arrival {
  wire::Bytes bytes;
  Address from;
};

class Router {
 public:
  static constexpr std::uint32_t kNowhere = UINT32_MAX;

  /// Unless it is `eager`, it connects to a server when it first has a call for it.
  Router(const SessionOptions& options, SessionListener& listener, bool eager = false);

  /// Where to begin: worker 0 of any of the servers or their replicas. One live address is enough.
  void aim(std::vector<Address> addresses);

  /// In place of `aim`: takes what another has learnt, until its own handshakes come.
  void inherit(const Router& other, std::uint64_t now_ns);

  /// Sets the number of connections to each server.
  void resize(std::uint32_t count, std::uint64_t now_ns);

  /// There is one address and no roster, so all is for `session(0)`.
  bool plain() const { return plain_; }

  std::uint32_t size() const { return static_cast<std::uint32_t>(remotes_.size()); }
  Session& session(std::uint32_t server) { return remotes_[server]->session; }
  const Remote& remote(std::uint32_t server) const { return *remotes_[server]; }

  /// The session to ask for names and signatures. Another takes its place if its server is down.
  Session& front() const { return remotes_[front_]->session; }
  Address front_address() const { return remotes_[front_]->address(); }

  /// Null if the service has none, or until it has come.
  const wire::Roster* roster() const { return roster_ ? &*roster_ : nullptr; }
  bool awaits_roster() const { return !roster_ && front().fetching(wire::Document::kRoster); }

  /// How many rosters have come, changed or not.
  std::uint64_t rosters() const { return rosters_; }

  /// The number here of the roster's server, or kNowhere if it has not been needed.
  std::uint32_t number_of(std::size_t listed) const { return numbers_[listed]; }

  std::size_t partitions() const {
    return roster_ ? roster_->owners.size() : front().layout().partitions.size();
  }
  std::uint16_t partition_of(std::uint16_t slot) const {
    return roster_ ? roster_->partition_of(slot) : static_cast<std::uint16_t>(slot % partitions());
  }

  /// Throws std::invalid_argument if the request is too long or its partition does not exist.
  void check(const Request& request) const;

  /// Gives a call of a keyed procedure its slot.
  void find_key(Request& request) const;

  /// Sets the partition of a request that has a slot, and returns its server, to which it starts to
  /// connect. Returns kNowhere if no server has that partition.
  std::uint32_t route(Request& request, std::uint64_t now_ns);

  /// The request as that server takes it: one may list fewer partitions than the roster.
  Request fit(Request request, std::uint32_t server) const;

  /// If the call was refused as another server's, aims the request where it belongs.
  bool redirect(const Completion& completion, Request& request) const;

  /// Soon fetches the roster from that server, or from any for kNowhere.
  void refresh(std::uint32_t server) { to_ask_ = server == kNowhere ? front_ : server; }

  /// Takes any datagram from anywhere, and trusts none of it.
  void receive(const Arrival& arrival, std::uint64_t now_ns);

  /// Runs the timers. Call it after receiving, and by `next_poll_ns`.
  void poll(std::uint64_t now_ns);
  std::uint64_t next_poll_ns() const;

  /// Calls `send(outbox, address)` for all that is to be sent. It must empty the outbox.
  void drain(std::uint64_t now_ns, const auto& send) {
    for (const auto& remote : remotes_) {
      if (!plain_) remote->watch(now_ns);
      remote->drain(send);
    }
  }

  // As a session's, over all of them.
  void set_bundling(bool on);
  void set_room(std::size_t bytes);
  std::uint32_t in_flight() const;
  std::uint32_t open_count() const;
  std::uint32_t connection_count() const;
  std::size_t datagrams_due() const;
  SessionCounts counts() const;
  std::uint64_t failovers() const;

  /// What keeps connections from opening, if it has to do with sealing.
  std::optional<PassSource::Trouble> sealing_trouble() const;
  static constexpr const char* kMustSeal =
      "the server requires sealing: give the client the CA of its certificate";

 private:
  std::uint32_t add_remote();
  std::uint32_t reach(std::size_t listed, std::uint64_t now_ns);
  void index_sources();
  void on_roster(std::uint32_t server, const std::string& text, std::uint64_t now_ns);
  void adopt(wire::Roster roster, std::uint32_t publisher, std::uint64_t now_ns);
  void look_after_servers(std::uint64_t now_ns);
  std::uint32_t find_informant(std::uint64_t now_ns);
  bool listed(std::uint32_t server) const { return std::ranges::count(numbers_, server) > 0; }
  std::uint64_t sum(const auto& of_remote) const;

  SessionOptions options_;
  SessionListener& listener_;
  const bool eager_;
  bool plain_ = true;
  std::uint32_t connections_ = 0;
  std::size_t room_bytes_ = wire::kLeastRoomBytes;
  std::vector<std::unique_ptr<Remote>> remotes_;
  std::map<Address, std::uint32_t> sources_;
  std::uint32_t front_ = 0;

  std::optional<wire::Roster> roster_;
  std::vector<std::uint32_t> numbers_;  ///< Of the roster's servers.
  std::uint64_t rosters_ = 0;
  std::uint64_t adopted_ns_ = 0;
  std::uint32_t to_ask_ = kNowhere;
  std::uint64_t asked_ns_ = 0;
  std::uint32_t informant_ = 0;
};

}  // namespace txtriage::client
