#include "netsilo/server/sealed_door.h"

#include "netsilo/server/old_clients.h"
#include "netsilo/server/seals.h"
#include "wire/connection_messages.h"
#include "wire/documents.h"

namespace txtriage {
namespace {

constexpr auto kNoConnection = static_cast<std::uint8_t>(wire::Refusal::kNoConnection);

/// The connection that a notice, query or piece speaks for.
std::optional<wire::RequestId> speaker_of(wire::Bytes message) {
  if (const auto notice = wire::parse_notice(message)) {
    if (wire::kind_of(message) == wire::Kind::kConnect) return std::nullopt;
    return wire::RequestId{notice->connection, notice->connect_token};
  }
  if (const auto query = wire::parse_query(message)) {
    return wire::RequestId{query->connection, query->connect_token};
  }
  if (const auto piece = wire::parse_piece(message, sealing::kMaxArgumentBytes)) {
    return wire::RequestId{piece->id.connection, piece->id.connect_token};
  }
  return std::nullopt;
}

std::vector<std::byte> layout_for_old_clients(const Catalog& catalog) {
  return wire::encode_layout({.workers = 1,
                              .partitions = {catalog.partitions.size(), {0}},
                              .type_names = {std::string(kSealingRequiredName)}});
}

}  // namespace

SealedDoor::SealedDoor(Server& server, unsigned worker, Outbox& outbox, Intake& intake,
                       Handshake& handshake)
    : server_(server),
      seals_(*server.connections.seals()),
      statistics_(server.statistics[worker]),
      outbox_(outbox),
      intake_(intake),
      handshake_(handshake),
      old_clients_layout_(layout_for_old_clients(server.catalog)) {}

bool SealedDoor::takes(const Incoming& datagram, Round& round) {
  if (!wire::is_wrapped(datagram.bytes)) return takes_plain(datagram);
  const auto header = wire::parse_wrap_header(datagram.bytes);
  if (!header) {
    statistics_.malformed.add();
  } else if (wire::kind_of(datagram.bytes) == wire::Kind::kConnect) {
    connect(datagram, header->era, round.read_ns);
  } else {
    unwrap(datagram, *header, round);
  }
  return true;
}

void SealedDoor::connect(const Incoming& datagram, std::uint64_t pass_id, std::uint64_t now_ns) {
  const auto opened = server_.connections.find(datagram.peer.address, pass_id);
  if (opened && opened->keys) return repeat_accept(datagram, *opened);
  const auto pass = seals_.passes.find(pass_id, now_ns);
  if (!pass) {
    statistics_.unknown_connection.add();
    return reply(wire::Kind::kRefusal, {.detail = kNoConnection, .nonce = pass_id}, datagram.peer);
  }
  // TCP has verified the address that got the pass, and so no other may be sent an accept.
  if (server_.address_check && pass->ip != 0 && pass->ip != datagram.peer.address.ip) {
    return statistics_.untrusted.add();
  }
  const auto message =
      sealing::unwrap(sealing::Aead(pass->keys.to_server), datagram.bytes, unwrapped_);
  if (!message) return statistics_.forged.add();
  const auto notice = wire::parse_notice(*message);
  if (!notice || notice->nonce != pass_id) return statistics_.malformed.add();
  if (!seals_.passes.use_up(pass_id)) return statistics_.stale.add();

  const sealing::Aead to_client(pass->keys.to_client);
  const Outbox::Wrapping wrapping(outbox_, to_client);
  handshake_.admit(*notice, {datagram.peer.address, pass_id, pass->user, pass->keys},
                   datagram.peer);
}

void SealedDoor::repeat_accept(const Incoming& datagram, const Connection& connection) {
  const wire::RequestId owner{connection.id, connection.connect_token};
  const auto message = fresh_message(datagram, owner);
  if (!message) return;
  const auto notice = wire::parse_notice(*message);
  if (!notice) return statistics_.malformed.add();
  const Outbox::Wrapping wrapping(outbox_, owner);
  handshake_.accept(*notice, connection, server_.options.idle_timeout_ms, datagram.peer);
}

void SealedDoor::unwrap(const Incoming& datagram, const wire::WrapHeader& header, Round& round) {
  const wire::RequestId owner{header.connection, header.connect_token};
  if (!is_sealed(owner) ||
      server_.connections.gate(owner.connection).ip != datagram.peer.address.ip) {
    // This is not wrapped, or a copy from another address would fetch proof of what is not so.
    statistics_.unknown_connection.add();
    if (wire::kind_of(datagram.bytes) == wire::Kind::kClose) return;
    return reply(wire::Kind::kRefusal,
                 {.connection = header.connection,
                  .detail = kNoConnection,
                  .connect_token = header.connect_token},
                 datagram.peer);
  }
  const auto message = fresh_message(datagram, owner);
  if (!message) return;
  if (speaker_of(*message) != owner) return statistics_.forged.add();

  Incoming inner = datagram;
  inner.bytes = *message;
  const Outbox::Wrapping wrapping(outbox_, owner);
  const bool sound = wire::kind_of(*message) == wire::Kind::kPiece
                         ? intake_.add_piece(inner, round, true) != 0
                         : handshake_.handle(inner);
  if (!sound) statistics_.malformed.add();
}

std::optional<wire::Bytes> SealedDoor::fresh_message(const Incoming& datagram,
                                                     const wire::RequestId& owner) {
  using enum Seals::Unwrapped::Verdict;
  const auto [verdict, message] =
      seals_.unwrap(owner.connection, owner.connect_token, datagram.bytes, unwrapped_);
  if (verdict == kNew) return message;
  (verdict == kCopy ? statistics_.stale : statistics_.forged).add();
  return std::nullopt;
}

bool SealedDoor::takes_plain(const Incoming& datagram) {
  const auto kind = wire::kind_of(datagram.bytes);
  auto notice = wire::parse_notice(datagram.bytes);
  if (notice && kind == wire::Kind::kConnect) {
    if (server_.options.sealing != Sealing::kRequired) return false;
    refuse_plain(*notice, datagram.peer);
    return true;
  }
  const auto speaker = speaker_of(datagram.bytes);
  if (!speaker || !is_sealed(*speaker)) return false;
  if (notice && kind == wire::Kind::kSteeringProbe) {
    // It tells only of the card's hash. Since anyone could send it, it keeps nothing alive.
    notice->detail = datagram.on_core;
    reply(*kind, *notice, datagram.peer);
  } else {
    statistics_.forged.add();
  }
  return true;
}

void SealedDoor::refuse_plain(wire::Notice connect, Peer peer) {
  statistics_.unsealed.add();
  if ((connect.detail & wire::kFeatureSealing) != 0) {
    connect.detail = static_cast<std::uint8_t>(wire::Refusal::kSealingRequired);
    return reply(wire::Kind::kRefusal, connect, peer);
  }
  const std::size_t bytes =
      sizeof(wire::Preamble) + sizeof(wire::AcceptHeader) + old_clients_layout_.size();
  const auto& check = server_.address_check;
  if (check && !check->pays(peer.address.ip, bytes, server_.now_ns())) {
    ++server_.connections.access.unpaid;
    return;
  }
  const wire::AcceptHeader header{.nonce = connect.nonce,
                                  .incarnation = server_.incarnation,
                                  .connect_token = kSealingRequiredToken,
                                  .connection = static_cast<std::uint16_t>(connect.nonce),
                                  .window = static_cast<std::uint16_t>(server_.options.window),
                                  .idle_timeout_ms = server_.options.idle_timeout_ms};
  outbox_.add(
      peer, [&](std::byte* out) { return wire::encode_accept(header, old_clients_layout_, out); });
}

bool SealedDoor::is_sealed(const wire::RequestId& id) const {
  if (!server_.connections.in_range(id.connection) || id.connect_token == 0) return false;
  const Connections::Gate& gate = server_.connections.gate(id.connection);
  return gate.connect_token == id.connect_token && gate.sealed != 0;
}

void SealedDoor::reply(wire::Kind kind, const wire::Notice& notice, Peer peer) {
  outbox_.add(peer, [&](std::byte* out) { return wire::encode_notice(kind, notice, out); });
}

}  // namespace txtriage
