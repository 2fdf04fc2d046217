#include "netsilo/server/receipts.h"

#include "wire/crc32c.h"

namespace txtriage {
namespace {

/// In a key, it marks a connection's receipt. The bits below are its id.
constexpr std::uint64_t kConnectionKey = 1ULL << 32;

/// In an identity, it marks a refusal. The receipt's one byte is the status.
constexpr std::uint64_t kRefusedIdentity = 1ULL << 63;

struct StoredConnection {
  wire::Big32 connect_token;
  wire::Big32 first_sequence;
  wire::Big32 ip;
  wire::Big16 port;
  wire::Big64 nonce;

  // What the client was told. It cannot go on with a server that differs in these.
  wire::Big32 window;
  wire::Big32 layout_checksum;  ///< Of the workers, partitions and procedures' names.
  wire::Big32 idle_timeout_ms;
};

static_assert(kMaxResultBytes == wire::kMaxResultBytes);

bool restore_connection(Server& server, const Receipt& receipt) {
  const auto id = static_cast<std::uint16_t>(receipt.key);
  if (receipt.bytes.size() != sizeof(StoredConnection)) return false;
  const auto stored = wire::load<StoredConnection>(receipt.bytes.data());
  const ServerOptions& options = server.options;
  if (!server.connections.in_range(id) || stored.window != options.window ||
      stored.layout_checksum != wire::crc32c(server.encoded_layout) ||
      stored.idle_timeout_ms > options.idle_timeout_ms) {
    return false;
  }
  server.connections.restore(Connection{
      id, stored.connect_token, stored.first_sequence, {stored.ip, stored.port}, stored.nonce});
  return true;
}

bool restore_result(Server& server, const Receipt& receipt) {
  const auto connection = static_cast<std::uint16_t>(receipt.key >> 16);
  if (!server.connections.in_range(connection)) return false;
  const wire::RequestId id{connection, server.connections.gate(connection).connect_token,
                           static_cast<std::uint32_t>(receipt.identity)};
  if (id.connect_token == 0 ||
      (receipt.identity & ~kRefusedIdentity) != Receipts::identity_of(id)) {
    return false;
  }
  server.connections.restore(
      receipt.identity & kRefusedIdentity
          ? wire::Result{id, static_cast<wire::Status>(receipt.bytes.at(0)), {}}
          : wire::Result{id, status_of(receipt.outcome), receipt.bytes});
  return true;
}

}  // namespace

void restore_connections(Server& server, Database& database) {
  if (database.durability() == nullptr) return;
  const std::vector<Receipt> receipts = database.durability()->take_recovered();
  const std::unique_ptr<Executor> executor = database.executor(0);
  for (const Receipt& receipt : receipts) {
    const bool connection = (receipt.key & kConnectionKey) != 0;
    if (connection && !restore_connection(server, receipt)) executor->erase(receipt.key);
  }
  // These go second: a connection must never come back without its results.
  for (const Receipt& receipt : receipts) {
    const bool result = (receipt.key & kConnectionKey) == 0;
    if (result && !restore_result(server, receipt)) executor->erase(receipt.key);
  }
}

wire::Status status_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kCommitted:
      return wire::Status::kCommitted;
    case Outcome::kRolledBack:
      return wire::Status::kRolledBack;
    case Outcome::kConflict:
      return wire::Status::kConflict;
    case Outcome::kBadCall:
      return wire::Status::kBadCall;
    case Outcome::kOutOfResources:
      break;
  }
  return wire::Status::kOutOfResources;
}

Epoch Receipts::store(const RefusedJob& refused) {
  const wire::RequestId& id = refused.ticket.id;
  return executor_.store(slot_key(id), identity_of(id) | kRefusedIdentity,
                         std::as_bytes(std::span(&refused.status, 1)));
}

/// The accept does not wait for this. No result can be durable before it is, and a client whose
/// connection a crash forgets is told that its outcomes are unknown.
void Receipts::opened(const Connection& connection) {
  const StoredConnection stored{
      connection.connect_token,      connection.first_sequence, connection.address.ip,
      connection.address.port,       connection.nonce,          options_.window,
      wire::crc32c(encoded_layout_), options_.idle_timeout_ms};
  executor_.store(kConnectionKey | connection.id, 0, std::as_bytes(std::span(&stored, 1)));
}

void Receipts::closed(const Connection& connection) {
  executor_.erase(kConnectionKey | connection.id);
  for (std::uint32_t slot = 0; slot < options_.window; ++slot) {
    executor_.erase(slot_key({connection.id, 0, slot}));
  }
}

}  // namespace txtriage
