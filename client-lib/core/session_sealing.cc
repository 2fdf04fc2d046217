// What a sealed session does besides: it gets passes, seals, and believes only what opens.

#include "client-lib/core/session.h"

namespace txtriage::client {
namespace {

/// After a refusal. Each try costs the server a handshake, so the pause doubles until an accept.
constexpr std::uint64_t kShortestPauseNs = 250'000'000;
constexpr std::uint64_t kLongestPauseNs = 4'000'000'000;

/// Keep-alives that must go unanswered before "no such connection" is believed.
constexpr unsigned kAsksWhenDisowned = 3;

}  // namespace

/// A pass is good only where it was granted, and may have opened a connection there already.
void Session::set_server(Address server) {
  if (!sealed() || server == server_) return;
  for (; !connecting_.empty(); connecting_.pop_back()) {
    const std::uint32_t index = connecting_.back();
    Connection left = std::exchange(connections_[index], {});
    parked_[{index, server_}] = {left.nonce, std::move(left.seal)};
    waiting_.push_front(index);
  }
  server_ = server;
  passes_due_ns_ = waiting_.empty() ? UINT64_MAX : 0;
  passes_paused_until_ns_ = 0;
}

void Session::vouch_for(Address server) const {
  if (sealed()) options_.passes->vouch_for(server);
}

/// Returns false, and says when to try again, if there is none yet.
bool Session::take_pass(std::uint32_t index, std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  if (auto parked = parked_.extract({index, server_})) {
    connection.nonce = parked.mapped().id;
    connection.seal = std::move(parked.mapped().seal);
    return true;
  }
  const PassSource::Offer offer = server_ == Address{} || pauses(now_ns)
                                      ? PassSource::Offer{{}, passes_paused_until_ns_}
                                      : options_.passes->take(server_, waiting_.size(), now_ns);
  if (!offer.pass) {
    passes_due_ns_ = offer.ask_again_ns;
    return false;
  }
  connection.nonce = offer.pass->id;
  connection.seal = std::make_unique<ConnectionSeal>(offer.pass->keys);
  return true;
}

void Session::on_pass_refused(std::uint32_t index, std::uint64_t now_ns) {
  std::erase(connecting_, index);
  connections_[index] = {};
  waiting_.push_back(index);
  if (!pauses(now_ns)) {
    passes_pause_ns_ = std::clamp(2 * passes_pause_ns_, kShortestPauseNs, kLongestPauseNs);
    passes_paused_until_ns_ = now_ns + passes_pause_ns_;
  }
  passes_due_ns_ = passes_paused_until_ns_;
}

/// Silence is no reason to give a pass up: a late server would open a connection that nobody has.
void Session::on_pass_unknown(std::uint64_t pass_id, std::uint64_t now_ns) {
  const auto asked = find_connecting(pass_id);
  if (asked == connecting_.end()) return;
  options_.passes->discard(server_, pass_id);
  on_pass_refused(*asked, now_ns);
}

std::size_t Session::wrap(const Connection& connection, std::byte* message, std::size_t bytes) {
  ConnectionSeal& seal = *connection.seal;
  // A connection is replaced long before. One that cannot be says no more, and so expires.
  if (seal.sent == UINT32_MAX) return 0;
  const bool open = connection.state == Connection::State::kOpen;
  const wire::WrapHeader header{.connection = connection.id,
                                .counter = ++seal.sent,
                                .connect_token = connection.token,
                                .era = open ? seal.era : connection.nonce};
  return sealing::wrap(seal.to_server, header, message, bytes);
}

std::optional<wire::Bytes> Session::unwrap(wire::Bytes datagram, std::uint64_t now_ns) {
  const auto header = wire::parse_wrap_header(datagram);
  if (!header) {
    ++counts_.malformed;
    return std::nullopt;
  }
  Connection* const connection = find(header->connection, header->connect_token);
  if (connection == nullptr) return unwrap_for_connect(*header, datagram, now_ns);
  ConnectionSeal& seal = *connection->seal;
  const auto message = sealing::unwrap(seal.to_client, datagram, opened_);
  if (!message) {
    ++counts_.forged;
    return std::nullopt;
  }
  seal.era = header->era;
  seal.disowned = false;
  connection->worn_out |= header->counter >= options_.worn_out_after;

  // A server that has restored the connection wraps even these, until a keep-alive names its era.
  const auto part = wire::parse_result(*message);
  if (part && part->total_bytes <= sealing::kMaxResultBytes) doubt(*connection);
  return message;
}

/// Only the key tells which connect an accept or a refusal is for.
std::optional<wire::Bytes> Session::unwrap_for_connect(const wire::WrapHeader& header,
                                                       wire::Bytes datagram, std::uint64_t now_ns) {
  const auto kind = wire::kind_of(datagram);
  if (kind != wire::Kind::kAccept && kind != wire::Kind::kRefusal) return std::nullopt;
  for (const std::uint32_t index : connecting_) {
    ConnectionSeal& seal = *connections_[index].seal;
    const auto message = sealing::unwrap(seal.to_client, datagram, opened_);
    if (!message) continue;
    seal.era = header.era;
    if (kind == wire::Kind::kAccept) {
      passes_pause_ns_ = 0;
      std::erase_if(parked_, [&](const auto& parked) { return parked.first.first == index; });
      return message;
    }
    if (const auto notice = wire::parse_notice(*message)) on_notice(*kind, *notice, now_ns);
    on_pass_refused(index, now_ns);
    break;
  }
  return std::nullopt;
}

bool Session::receive_sealed(wire::Bytes datagram, std::uint64_t now_ns) {
  if (wire::is_wrapped(datagram)) {
    const auto message = unwrap(datagram, now_ns);
    if (message) receive_trusted(*message, now_ns);
    return message.has_value();
  }
  if (const auto part = wire::parse_result(datagram); part && part->whole()) {
    return on_sealed_result(*part, now_ns);
  }
  if (const auto bundle = wire::parse_bundled_results(datagram)) {
    bool opened = false;
    bundle->for_each([&](const wire::BundledResult& head, wire::Bytes bytes) {
      const wire::RequestId id{bundle->header.connection, bundle->header.connect_token,
                               head.sequence};
      opened |= on_sealed_result({id, head.status, bytes}, now_ns);
    });
    return opened;
  }
  const auto notice = wire::parse_notice(datagram);
  if (notice && wire::kind_of(datagram) == wire::Kind::kRefusal &&
      static_cast<wire::Refusal>(notice->detail) == wire::Refusal::kNoConnection) {
    if (Connection* named = find(notice->connection, notice->connect_token)) on_disowned(*named);
    if (notice->connect_token == 0) on_pass_unknown(notice->nonce, now_ns);
  } else {
    ++counts_.forged;
  }
  return false;
}

bool Session::on_sealed_result(const wire::Result& sealed, std::uint64_t now_ns) {
  Connection* const connection = find(sealed.id.connection, sealed.id.connect_token);
  if (connection == nullptr || connection->awaiting(sealed.id.sequence) == nullptr) return false;
  if (sealed.status == wire::Status::kUnknown) {
    on_disowned(*connection);
    return false;
  }
  ConnectionSeal& seal = *connection->seal;
  const auto result = sealing::open_result(seal.to_client, seal.era, sealed, opened_.data());
  if (!result) {
    // Or it is of another era, which the keep-alive's echo will tell.
    ++counts_.forged;
    doubt(*connection);
    return false;
  }
  seal.disowned = false;
  on_result({*result, static_cast<std::uint32_t>(result->bytes.size()), 0}, now_ns);
  return true;
}

/// A server that has lost the connection has lost its keys, so anyone could have sent this.
void Session::on_disowned(Connection& connection) {
  if (!std::exchange(connection.seal->disowned, true)) connection.seal->asked = 0;
  doubt(connection);
}

void Session::doubt(Connection& connection) {
  connection.doubted = true;
  notices_owed_ = true;
}

/// Returns true if it has closed the connection, for another to take its place.
bool Session::replace_if_spent(std::uint32_t index, std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  const ConnectionSeal& seal = *connection.seal;
  connection.worn_out |= seal.sent >= options_.worn_out_after;
  notices_owed_ |= connection.worn_out;
  const bool lost =
      seal.disowned && seal.asked >= kAsksWhenDisowned && now_ns >= connection.notice_due_ns;
  if (!lost && (!connection.worn_out || connection.busy() != 0)) return false;
  send_notice(wire::Kind::kClose, index);
  counts_.reconnects += lost;
  abandon(index, now_ns);
  waiting_.push_back(index);
  start_connects(now_ns);
  return true;
}

}  // namespace txtriage::client
