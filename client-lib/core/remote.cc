#include "client-lib/core/remote.h"

#include "wire/roster.h"

namespace txtriage::client {

void Remote::set_addresses(std::vector<Address> addresses) {
  addresses_ = std::move(addresses);
  if (std::ranges::count(addresses_, current_) > 0) return;
  if (session.open_count() > 0) return addresses_.push_back(current_);
  current_ = addresses_.front();
  session.set_server(current_);
}

void Remote::receive(wire::Bytes datagram, Address from, std::uint64_t now_ns) {
  if (session.sealed()) return receive_sealed(datagram, from, now_ns);
  receive_trusted(datagram, from, now_ns);
}

/// A standby has no keys. What it says only tells where to look, and there TLS and the keys decide.
void Remote::receive_sealed(wire::Bytes datagram, Address from, std::uint64_t now_ns) {
  if (wire::is_wrapped(datagram)) {
    if (const auto message = session.unwrap(datagram, now_ns))
      receive_trusted(*message, from, now_ns);
    return;
  }
  const auto notice = wire::parse_notice(datagram);
  const bool refusal = notice && wire::kind_of(datagram) == wire::Kind::kRefusal;
  if (refusal && (from != current_ ||
                  static_cast<wire::Refusal>(notice->detail) == wire::Refusal::kNotPrimary)) {
    on_notice(datagram, *notice, from, now_ns);
  } else if (session.receive_sealed(datagram, now_ns)) {
    on_progress(now_ns);
  }
}

void Remote::receive_trusted(wire::Bytes datagram, Address from, std::uint64_t now_ns) {
  const auto kind = wire::kind_of(datagram);
  if (kind == wire::Kind::kKeepAlive || kind == wire::Kind::kRefusal) [[unlikely]] {
    if (const auto notice = wire::parse_notice(datagram))
      on_notice(datagram, *notice, from, now_ns);
    return;
  }
  if (kind == wire::Kind::kAccept && from != current_) [[unlikely]] {
    // The answer to a connect may come after the search has gone on.
    const auto accept = wire::parse_accept_header(datagram);
    if (!accept || session.open_count() > 0 || !session.is_connecting(accept->nonce)) return;
    if (!session.sealed()) current_ = from;  // A pass is for one address.
  }
  session.receive_trusted(datagram, now_ns);
  on_progress(now_ns);
}

void Remote::on_notice(wire::Bytes datagram, const wire::Notice& notice, Address from,
                       std::uint64_t now_ns) {
  const bool echo = wire::kind_of(datagram) == wire::Kind::kKeepAlive;
  const auto refusal = static_cast<wire::Refusal>(notice.detail);
  if (!echo && refusal == wire::Refusal::kNotPrimary) {
    if (from == current_) on_standby(notice, now_ns);
  } else if (from == current_) {
    // An echo is no progress: a primary that was deposed and does not know it still echoes.
    alive_ns_ = now_ns;
    session.receive_trusted(datagram, now_ns);
  } else if (searching_ && session.has_connection(notice) && (echo || silent(now_ns))) {
    // A primary that lacks the connection will do, if there is no other.
    move_to(from, now_ns);
    alive_ns_ = now_ns;
  }
}

void Remote::on_standby(const wire::Notice& notice, std::uint64_t now_ns) {
  if (session.open_count() > 0) {
    if (!searching_ && session.has_connection(notice)) search(now_ns);
    return;
  }
  const Address primary{notice.connect_token, notice.connection};
  if (referred_ || primary.ip == 0 || !session.is_connecting(notice.nonce)) return;
  if (std::ranges::count(addresses_, primary) == 0) {
    if (addresses_.size() > wire::Roster::kMaxAddresses) return;
    addresses_.push_back(primary);
  }
  referred_ = true;
  move_to(primary, now_ns);
}

void Remote::on_progress(std::uint64_t now_ns) {
  alive_ns_ = now_ns;
  search_ns_ = now_ns + kPatienceNs;
  searching_ = false;
}

void Remote::watch(std::uint64_t now_ns) {
  if (session.in_flight() == 0) session.forget_overload();  // It may recover unseen.
  if (!std::exchange(waiting_, session.awaits_answer()) || !waiting_) return on_progress(now_ns);
  if (session.open_count() == 0 && session.pauses(now_ns)) return on_progress(now_ns);
  if (now_ns >= search_ns_) search(now_ns);
}

void Remote::search(std::uint64_t now_ns) {
  const std::uint64_t silent_ns = silence_ns(now_ns);
  referred_ = false;
  if (session.open_count() > 0) {
    probe_due_ = searching_ = true;
    search_ns_ = now_ns + std::clamp(silent_ns / 16, kLeastProbeGapNs, kMostProbeGapNs);
    return;
  }
  // Connects go to one address at a time, since several might accept. Each gets longer as the
  // silence grows, so that a handshake of several slow round trips comes through.
  if (addresses_.size() > 1 && silent_ns >= kPatienceNs) {
    move_to(addresses_[++turn_ % addresses_.size()], now_ns);
  }
  search_ns_ = now_ns + std::clamp(silent_ns / 4, kPatienceNs, kMostConnectStayNs);
}

void Remote::move_to(Address address, std::uint64_t now_ns) {
  current_ = address;
  session.set_server(address);
  searching_ = false;
  search_ns_ = now_ns + kPatienceNs;
  session.send_all_again(now_ns);
  if (session.open_count() == 0) return;
  ++failovers_;
  // The replicas may have changed too.
  if (session.has_roster()) session.fetch(wire::Document::kRoster, now_ns);
}

}  // namespace txtriage::client
