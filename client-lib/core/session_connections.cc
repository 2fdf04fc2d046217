// Opening, losing and closing a session's connections.

#include <bit>
#include <stdexcept>
#include <string>

#include "client-lib/core/session.h"

namespace txtriage::client {

Session::Session(const SessionOptions& options, SessionListener& listener)
    : options_(options),
      listener_(listener),
      retry_(options.min_timeout_ns, ~options.seed),
      nonces_(options.seed) {
  // Lanes keep their times as 32 bits of microseconds.
  constexpr std::uint64_t kHourNs = 3'600'000'000'000;
  if (options.give_up_ns == 0 || options.give_up_ns > kHourNs) {
    throw std::invalid_argument("the timeout must be more than 0 and at most an hour");
  }
  if (options.min_timeout_ns < 1'000'000 || options.min_timeout_ns > kHourNs / 60) {
    throw std::invalid_argument("the shortest wait before a retry must be from 1 ms to a minute");
  }
  options_.max_argument_bytes =
      std::min(options.max_argument_bytes, Request::kMaxLongArgumentBytes);
}

void Session::resize(std::uint32_t count, std::uint64_t now_ns) {
  if (count > kMaxConnections) {
    throw std::invalid_argument(std::to_string(count) + " connections are too many: the limit is " +
                                std::to_string(kMaxConnections));
  }
  for (std::uint32_t index = count; index < size(); ++index) {
    if (connections_[index].state != Connection::State::kOpen) continue;
    send_notice(wire::Kind::kClose, index);
    abandon(index, now_ns);
  }
  const auto closed = [count](std::uint32_t index) { return index >= count; };
  std::erase_if(waiting_, closed);
  std::erase_if(connecting_, closed);
  for (std::uint32_t index = size(); index < count; ++index) waiting_.push_back(index);
  connections_.resize(count);
  start_connects(now_ns);
}

std::vector<std::uint32_t>::const_iterator Session::find_connecting(std::uint64_t nonce) const {
  return std::ranges::find(connecting_, nonce,
                           [&](auto index) { return connections_[index].nonce; });
}

void Session::send_notice(wire::Kind kind, std::uint32_t index) {
  const Connection& connection = connections_[index];
  constexpr std::uint8_t kOffered = wire::kFeatureBundles | wire::kFeatureDocuments |
                                    wire::kFeaturePieces | wire::kFeatureAccess |
                                    wire::kFeatureRoster | wire::kFeatureSealing;
  const wire::Notice notice{.connection = connection.id,
                            .detail = kind == wire::Kind::kConnect ? kOffered : std::uint8_t{0},
                            .connect_token = connection.token,
                            .nonce = connection.nonce};
  add_message(outbox_, index, 0,
              [&](std::byte* out) { return wire::encode_notice(kind, notice, out); });
}

void Session::start_connects(std::uint64_t now_ns) {
  passes_due_ns_ = UINT64_MAX;
  for (; !waiting_.empty() && connecting_.size() < kMaxNotices; waiting_.pop_front()) {
    const std::uint32_t index = waiting_.front();
    Connection& connection = connections_[index];
    if (!sealed()) {
      connection.nonce = nonces_();
    } else if (!take_pass(index, now_ns)) {
      return;
    }
    connecting_.push_back(index);
    connection.state = Connection::State::kConnecting;
    connection.notice_due_ns = now_ns + retry_.back_off_ns(0);
    send_notice(wire::Kind::kConnect, index);
  }
}

void Session::on_accept(const wire::AcceptHeader& header, wire::Bytes datagram,
                        std::uint64_t now_ns) {
  const auto asked = find_connecting(header.nonce);
  if (asked == connecting_.end()) return;
  auto accept = wire::parse_accept(datagram);
  if (!accept) {
    ++counts_.malformed;
    return;
  }
  const std::uint32_t index = *asked;
  connecting_.erase(asked);

  // One of the two that claim an id is out of date. If it is the new one, the server will say so.
  if (const std::uint32_t holder = index_of_id_[header.connection]; holder != kNoIndex) {
    reconnect(holder, now_ns);
  }
  const bool restarted = std::exchange(incarnation_, header.incarnation) != header.incarnation;
  if (restarted) {
    // Ask about the other connections now, before a request has to find out.
    for (Connection& other : connections_) other.doubted = other.state == Connection::State::kOpen;
    notices_owed_ = true;
  }
  accepted_edition_ = accept->edition;
  // Names that have to be fetched are the old ones until then, and so is the edition.
  const bool unnamed = accept->layout.type_names.empty();
  if (unnamed) accept->layout.type_names = layout_.type_names;
  set_terms(std::move(accept->layout), accept->features);
  open(index, header, accept->features, now_ns);
  if (restarted || open_count_ == 1) resume_downloads(UINT64_MAX, now_ns);
  if (unnamed && (restarted || edition_ != accepted_edition_)) {
    fetch(wire::Document::kNames, now_ns);
  }
  if (restarted && has_roster()) fetch(wire::Document::kRoster, now_ns);
  if (!fetching(wire::Document::kNames)) adopt_edition();
  start_connects(now_ns);
}

void Session::inherit(const Session& other) {
  set_terms(other.layout_, other.features_);
  incarnation_ = other.incarnation_;
  edition_ = other.edition_;
}

void Session::set_terms(wire::Layout layout, std::uint8_t features) {
  features_ = features;
  argument_limit_ = (features & wire::kFeaturePieces) != 0
                        ? options_.max_argument_bytes
                        : std::min(options_.max_argument_bytes, Request::kMaxArgumentBytes);
  layout_ = std::move(layout);
  sole_owners_.clear();
  for (const auto& owners : layout_.partitions) {
    sole_owners_.push_back(owners.size() == 1 ? owners.front() : kShared);
  }
}

void Session::open(std::uint32_t index, const wire::AcceptHeader& accept, std::uint8_t features,
                   std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  connection.state = Connection::State::kOpen;
  connection.id = accept.connection;
  connection.token = accept.connect_token;
  connection.window = accept.window;
  if (sealed()) connection.seal->first_sequence = accept.first_sequence;
  connection.takes_bundles = (features & wire::kFeatureBundles) != 0;
  connection.heard_ns = connection.notice_due_ns = now_ns;
  connection.idle_timeout_ns = std::uint64_t{accept.idle_timeout_ms} * 1'000'000;
  lanes_ = connection.lanes = std::min<unsigned>(connection.window, Connection::kMaxLanes);
  const std::size_t room = std::min(options_.max_argument_bytes, Request::kMaxArgumentBytes);
  connection.lines_per_lane = (sizeof(Lane) + room + kCacheLineBytes - 1) / kCacheLineBytes;
  connection.lines.resize(std::size_t{connection.lanes} * connection.lines_per_lane);
  connection.free = connection.all();
  for (unsigned lane = 0; lane < connection.lanes; ++lane) {
    connection.lane(lane).sequence = accept.first_sequence + lane - connection.window;
  }
  idle_round_ns_ =
      std::clamp(connection.idle_timeout_ns / 16, std::uint64_t{1'000'000}, idle_round_ns_);
  index_of_id_[connection.id] = static_cast<std::uint16_t>(index);
  ++open_count_;
  counts_.unsealed = 0;
  listener_.on_open(index);
}

void Session::on_notice(wire::Kind kind, const wire::Notice& notice, std::uint64_t now_ns) {
  const auto refusal = static_cast<wire::Refusal>(notice.detail);
  if (kind == wire::Kind::kRefusal && refusal == wire::Refusal::kProveAddress) {
    for (const std::uint32_t index : connecting_) {
      // Until it is open, a connection's token is the cookie that its connects echo.
      Connection& asked = connections_[index];
      if (asked.nonce != notice.nonce || asked.token == notice.connect_token) continue;
      asked.token = notice.connect_token;
      send_notice(wire::Kind::kConnect, index);
    }
    return;
  }
  if (kind == wire::Kind::kRefusal &&
      (refusal == wire::Refusal::kFull || refusal == wire::Refusal::kOverLimit ||
       refusal == wire::Refusal::kDenied)) {
    ++counts_.refusals;
    return;
  }
  if (kind == wire::Kind::kRefusal && refusal == wire::Refusal::kSealingRequired) {
    counts_.unsealed += is_connecting(notice.nonce);
    return;
  }
  Connection* const connection = find(notice.connection, notice.connect_token);
  if (connection == nullptr || refusal == wire::Refusal::kNotPrimary) return;
  if (kind == wire::Kind::kRefusal) {
    reconnect(static_cast<std::uint32_t>(connection - connections_.data()), now_ns);
  } else if (kind == wire::Kind::kKeepAlive) {
    // The echo may have lain unread for any time, so it vouches only for when it was asked for.
    connection->heard_ns = std::max(connection->heard_ns, connection->asked_ns);
    connection->doubted = false;
  }
}

void Session::abandon(std::uint32_t index, std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  for (std::uint64_t busy = connection.busy(); busy != 0; busy &= busy - 1) {
    give_up(index, std::countr_zero(busy), now_ns);
  }
  index_of_id_[connection.id] = kNoIndex;
  --open_count_;
  connection = {};
}

void Session::reconnect(std::uint32_t index, std::uint64_t now_ns) {
  ++counts_.reconnects;
  abandon(index, now_ns);
  waiting_.push_back(index);
  start_connects(now_ns);
}

}  // namespace txtriage::client
