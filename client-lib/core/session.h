// The client's side of the protocol, for any number of connections to one server.
//
// It has no socket, clock or thread. Its owner gives it datagrams and the time, and sends what it
// leaves in the outbox. So the same code runs behind sockets, inside the switch and in simulation.
#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <random>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client-lib/core/connection.h"
#include "client-lib/core/download.h"
#include "client-lib/core/outbox.h"
#include "client-lib/core/pass_source.h"
#include "client-lib/core/reassembly.h"
#include "client-lib/core/retry_policy.h"
#include "client-lib/core/upload.h"
#include "client-lib/request.h"
#include "wire/bundles.h"
#include "wire/connection_messages.h"
#include "wire/messages.h"
#include "wire/roster.h"

namespace txtriage::client {

struct SessionOptions {
  std::uint64_t seed = 0;  ///< Of nonces and jitter. No two sessions at one address may share it.
  std::size_t max_argument_bytes = Request::kMaxLongArgumentBytes;  ///< Less keeps lanes small.
  std::uint64_t min_timeout_ns = 50'000'000;
  std::uint64_t give_up_ns = 30'000'000'000;  ///< At most an hour.
  bool bundles = false;                       ///< See Session::set_bundling.
  std::uint32_t server = 0;                   ///< Its completions name it.

  /// With it, every connection is sealed, and nothing is ever sent or believed plain.
  std::shared_ptr<PassSource> passes{};
  std::uint32_t worn_out_after = sealing::kWornOut;
};

/// The views are valid during the call that hands it over.
struct Completion {
  std::uint32_t connection;
  std::uint64_t tag;
  Request request;
  Status status;
  wire::Bytes result;
  std::uint64_t submitted_ns = 0;
  std::uint32_t server = 0;
};

/// It must not call the session back.
class SessionListener {
 public:
  /// Called exactly once for each request. Its lane is free again, unless the connection was lost.
  virtual void on_completion(const Completion& completion, std::uint64_t now_ns) = 0;

  /// The connection has opened, or opened again.
  virtual void on_open(std::uint32_t connection) = 0;

  /// Names that did not fit the handshake have come.
  virtual void on_names() {}

  /// The server has restarted with other procedures than those that calls were made for.
  virtual void on_new_edition() {}

 protected:
  ~SessionListener() = default;
};

struct SessionCounts {
  std::uint64_t retries = 0;
  std::uint64_t overloads = 0;   ///< Times that the server turned a request away.
  std::uint64_t reconnects = 0;  ///< Connections that were lost.
  std::uint64_t refusals = 0;    ///< Connects that found the server full.
  std::uint64_t malformed = 0;
  std::uint64_t bundles = 0;   ///< That were sent.
  std::uint64_t forged = 0;    ///< Datagrams and results that a sealed session did not believe.
  std::uint64_t unsealed = 0;  ///< Connects refused for being plain, since the last accept.
};

class Session {
 public:
  static constexpr std::uint32_t kMaxConnections = 32768;

  Session(const SessionOptions& options, SessionListener& listener);

  /// Opens or closes connections until there are `count`, numbered from 0. What is in flight on a
  /// closed one ends as kUnknown.
  void resize(std::uint32_t count, std::uint64_t now_ns);

  std::uint32_t size() const { return static_cast<std::uint32_t>(connections_.size()); }
  std::uint32_t open_count() const { return open_count_; }
  std::uint32_t in_flight() const { return in_flight_; }
  const Connection& connection(std::uint32_t index) const { return connections_[index]; }
  bool has_room(std::uint32_t index) const {
    return connections_[index].free != 0 && !connections_[index].worn_out;
  }

  /// From the latest handshake.
  const wire::Layout& layout() const { return layout_; }
  std::uint32_t lanes() const { return lanes_; }

  /// Stands for the procedures' names and signatures. 0 if the server does not say.
  std::uint32_t edition() const { return edition_; }

  /// Takes what another session's handshake said, until its own comes.
  void inherit(const Session& other);

  /// Starts to fetch a document, unless it is on its way. The session fetches names by itself.
  void fetch(wire::Document document, std::uint64_t now_ns);
  bool fetching(wire::Document document) const { return downloads_.contains(document); }

  /// As last fetched. Empty if the server publishes none.
  const std::string& signatures() const { return signatures_; }

  /// The session fetches a roster whenever it meets a new incarnation that has one.
  bool has_roster() const { return (features_ & wire::kFeatureRoster) != 0; }
  std::optional<std::string> take_roster() { return std::exchange(roster_, std::nullopt); }

  const SessionCounts& counts() const { return counts_; }

  /// For how long every result has been "overloaded".
  std::uint64_t overload_ns(std::uint64_t now_ns) const {
    return now_ns - std::min(overloaded_since_ns_, now_ns);
  }
  void forget_overload() { overloaded_since_ns_ = UINT64_MAX; }

  /// False if the request is too long or names no partition of the server.
  bool takes(const Request& request) const {
    return request.arguments.size() <= argument_limit_ &&
           request.partition < layout_.partitions.size();
  }

  /// Throws std::invalid_argument, which says why, unless it takes the request.
  void check(const Request& request) const {
    if (!takes(request)) [[unlikely]] {
      refuse(request);
    }
  }

  /// Checks and sends a request on a connection that has room. `tag` comes back on completion.
  /// Returns the request's lane.
  unsigned submit(std::uint32_t index, const Request& request, std::uint64_t tag,
                  std::uint64_t now_ns);

  /// Ends the request that is in flight in that lane, as its timeout would.
  void give_up(std::uint32_t index, unsigned lane_index, std::uint64_t now_ns);

  /// Starts to load the lane that `submit` would take. Out of line, GCC would drop the call.
  [[gnu::always_inline]] void prefetch_lane(std::uint32_t index) {
    Connection& connection = connections_[index];
    if (connection.free == 0) return;
    if (sealed()) connection.seal->prefetch_for_sealing();
    const auto* first = &connection.lane(std::countr_zero(connection.free));
    constexpr unsigned kMostLines = 3;  // Those of the longest request that a switch stores.
    for (unsigned line = 0; line < std::min<unsigned>(connection.lines_per_lane, kMostLines);
         ++line) {
      __builtin_prefetch(reinterpret_cast<const Connection::Line*>(first) + line, 1);
    }
  }

  /// Starts to load what `receive` will touch. Call it for a whole burst first.
  void prefetch(wire::Bytes datagram);

  /// Takes any datagram from the server's address, and trusts none of it.
  void receive(wire::Bytes datagram, std::uint64_t now_ns) {
    if (sealed()) {
      receive_sealed(datagram, now_ns);
    } else {
      receive_trusted(datagram, now_ns);
    }
  }

  /// Takes what `unwrap` gave, or any datagram if the session is plain.
  void receive_trusted(wire::Bytes datagram, std::uint64_t now_ns);

  // For a sealed session: session_sealing.cc.
  bool sealed() const { return options_.passes != nullptr; }

  /// Where its connects go, and so where it gets its passes.
  void set_server(Address server);
  void vouch_for(Address server) const;

  /// The server has refused a connect, and is not being asked again yet.
  bool pauses(std::uint64_t now_ns) const { return now_ns < passes_paused_until_ns_; }

  /// Returns whether anything in it was the server's.
  bool receive_sealed(wire::Bytes datagram, std::uint64_t now_ns);

  /// The message in a wrapped datagram, if it is the server's. It lasts until the next comes.
  std::optional<wire::Bytes> unwrap(wire::Bytes datagram, std::uint64_t now_ns);

  /// Runs the timers. Call it after receiving, and by `next_poll_ns`.
  void poll(std::uint64_t now_ns) {
    if (now_ns >= next_round_ns()) run_timers(now_ns);
    if (now_ns >= passes_due_ns_) start_connects(now_ns);
  }

  std::uint64_t next_poll_ns() const { return std::min(next_round_ns(), passes_due_ns_); }

  bool awaits_answer() const {
    return in_flight_ > 0 || open_count_ < size() || !downloads_.empty();
  }

  // For following a primary: session_replicas.cc.
  bool is_connecting(std::uint64_t nonce) const;
  bool has_connection(const wire::Notice& notice) {
    return find(notice.connection, notice.connect_token) != nullptr;
  }

  /// Adds a keep-alive of an open connection, which only the primary echoes.
  void add_probe(Outbox& outbox) const;

  /// Forgets all back-off, and repeats what is unanswered.
  void send_all_again(std::uint64_t now_ns);

  /// While this is on and the server knows bundles, the requests that a connection has for one
  /// worker when the outbox is taken leave together. Retries always leave alone.
  void set_bundling(bool on) { options_.bundles = on; }

  /// The longest datagram that can reach this client, and so how many results one may hold.
  void set_room(std::size_t bytes) {
    room_bytes_ = std::clamp(bytes, wire::kLeastRoomBytes, wire::kMaxDatagramBytes);
  }

  /// All that is to be sent.
  Outbox& outbox() {
    if (!with_unsent_.empty()) send_bundles();
    return outbox_;
  }

  /// The least that `outbox` would hold. Asking closes no bundle.
  std::size_t datagrams_due() const { return outbox_.size() + with_unsent_.size(); }

 private:
  std::uint64_t next_round_ns() const {
    const bool waiting = awaits_answer() || notices_owed_;
    return last_round_ns_ +
           (waiting ? std::min(retry_.round_ns(), idle_round_ns_) : idle_round_ns_);
  }

  /// Adds what is no request or bundle, wrapped if the session is sealed.
  void add_message(Outbox& outbox, std::uint32_t index, std::uint8_t worker,
                   const auto& encode) const {
    outbox.add(index, worker, [&](std::byte* out) {
      return sealed() ? wrap(connections_[index], out, encode(out)) : encode(out);
    });
  }

  /// The arguments as they travel. Sealed ones last until the next call.
  wire::Bytes for_the_wire(const Connection& connection, const Lane& lane, wire::Bytes arguments) {
    if (!sealed()) return arguments;
    return sealing::seal_arguments(connection.seal->to_server, {connection.id, 0, lane.sequence},
                                   lane.type, arguments, sealed_.data());
  }

  // session_sealing.cc
  bool take_pass(std::uint32_t index, std::uint64_t now_ns);
  void on_pass_refused(std::uint32_t index, std::uint64_t now_ns);
  void on_pass_unknown(std::uint64_t pass_id, std::uint64_t now_ns);
  static std::size_t wrap(const Connection& connection, std::byte* message, std::size_t bytes);
  std::optional<wire::Bytes> unwrap_for_connect(const wire::WrapHeader& header,
                                                wire::Bytes datagram, std::uint64_t now_ns);
  bool on_sealed_result(const wire::Result& sealed, std::uint64_t now_ns);
  void on_disowned(Connection& connection);
  void doubt(Connection& connection);
  bool replace_if_spent(std::uint32_t index, std::uint64_t now_ns);

  // session_requests.cc
  [[noreturn]] void refuse(const Request& request) const;
  std::uint8_t choose_worker(std::uint16_t partition);
  std::size_t encode_request(const Connection& connection, const Lane& lane, wire::Bytes arguments,
                             std::byte* out);
  void send_request(std::uint32_t index, const Lane& lane, wire::Bytes arguments);
  void on_result(const wire::ResultPart& part, std::uint64_t now_ns);
  void on_fragment(std::uint32_t index, unsigned lane_index, const wire::ResultPart& part,
                   std::uint64_t now_ns);
  void complete(std::uint32_t index, unsigned lane_index, Status status, wire::Bytes result,
                std::uint64_t now_ns);

  // session_bundles.cc
  void send_bundles();
  std::uint64_t send_bundle(std::uint32_t index, std::uint64_t lane_set);
  void on_bundled_results(const wire::Bundle<wire::BundledResult>& bundle, std::uint64_t now_ns);

  // session_pieces.cc
  void start_upload(std::uint32_t index, unsigned lane_index, wire::Bytes arguments,
                    std::uint64_t now_ns);
  void send_flights(std::uint32_t index, std::uint64_t now_ns);
  void send_piece(std::uint32_t index, const Lane& lane, Upload& upload, std::size_t piece,
                  bool asks);
  void retry_upload(std::uint32_t index, unsigned lane_index);
  Upload& end_flight(std::uint32_t index, unsigned lane_index);
  void on_tally(const wire::Tally& tally, std::uint64_t now_ns);

  // session_documents.cc
  void ask_for(wire::Document document, Download& download, std::uint64_t now_ns);
  void resume_downloads(std::uint64_t due_ns, std::uint64_t now_ns);
  void on_excerpt(const wire::Excerpt& excerpt, std::uint64_t now_ns);
  void on_document(wire::Document document, std::string text);
  void adopt_edition();

  // session_connections.cc
  Connection* find(std::uint16_t id, std::uint32_t token) {
    const std::uint32_t index = index_of_id_[id];
    return index < size() && connections_[index].token == token ? &connections_[index] : nullptr;
  }
  std::vector<std::uint32_t>::const_iterator find_connecting(std::uint64_t nonce) const;
  void send_notice(wire::Kind kind, std::uint32_t index);
  void start_connects(std::uint64_t now_ns);
  void on_accept(const wire::AcceptHeader& header, wire::Bytes datagram, std::uint64_t now_ns);
  void set_terms(wire::Layout layout, std::uint8_t features);
  void on_notice(wire::Kind kind, const wire::Notice& notice, std::uint64_t now_ns);
  void open(std::uint32_t index, const wire::AcceptHeader& accept, std::uint8_t features,
            std::uint64_t now_ns);
  void abandon(std::uint32_t index, std::uint64_t now_ns);
  void reconnect(std::uint32_t index, std::uint64_t now_ns);

  // session_timers.cc
  void run_timers(std::uint64_t now_ns);
  void retry_if_overdue(std::uint32_t index, unsigned lane_index, std::uint64_t now_ns);
  static void retry_at(Lane& lane, std::uint64_t due_ns);
  void keep_alive(std::uint32_t index, std::uint64_t now_ns);

  /// Connects out at once, and keep-alives in a round. BMv2's queues hold only 64 packets.
  static constexpr std::size_t kMaxNotices = 32;

  /// A connection's number in `index_of_id_` when the id is not in use.
  static constexpr std::uint16_t kNoIndex = UINT16_MAX;
  static_assert(kMaxConnections <= kNoIndex);

  /// In `sole_owners_`, for a partition that several workers own.
  static constexpr std::uint16_t kShared = UINT16_MAX;

  SessionOptions options_;
  SessionListener& listener_;
  std::vector<Connection> connections_;
  std::vector<std::uint16_t> index_of_id_ = std::vector<std::uint16_t>(1 << 16, kNoIndex);
  std::uint32_t open_count_ = 0;
  std::uint32_t in_flight_ = 0;
  std::uint32_t lanes_ = 0;
  std::uint32_t worker_turn_ = 0;
  Outbox outbox_;
  std::vector<std::uint32_t> with_unsent_;  ///< The connections that have requests to bundle.
  std::uint16_t room_bytes_ = wire::kLeastRoomBytes;
  std::uint8_t features_ = 0;
  std::size_t argument_limit_ = 0;
  wire::Layout layout_;
  std::vector<std::uint16_t> sole_owners_;  ///< Of each partition: `layout_` in few cache lines.
  std::uint64_t overloaded_since_ns_ = UINT64_MAX;
  SessionCounts counts_;

  std::deque<std::uint32_t> waiting_;
  std::vector<std::uint32_t> connecting_;
  std::uint64_t incarnation_ = 0;
  std::uint32_t edition_ = 0;  ///< That of the names in `layout_`.
  std::uint32_t accepted_edition_ = 0;
  std::unordered_map<const Lane*, Reassembly> reassemblies_;
  std::unordered_map<const Lane*, Upload> uploads_;
  std::map<wire::Document, Download> downloads_;
  std::string signatures_;
  std::optional<std::string> roster_;

  std::uint64_t last_round_ns_ = 0;
  std::uint64_t idle_round_ns_ = 250'000'000;
  std::uint32_t first_in_round_ = 0;
  std::size_t notices_left_ = 0;
  bool notices_owed_ = false;
  RetryPolicy retry_;
  std::mt19937_64 nonces_;

  /// Longer arguments go in pieces.
  std::size_t whole_bytes_ = sealed() ? sealing::kMaxArgumentBytes : Request::kMaxArgumentBytes;
  Address server_;
  std::map<std::pair<std::uint32_t, Address>, ParkedPass> parked_;  ///< By connection and server.
  std::uint64_t passes_due_ns_ = UINT64_MAX;
  std::uint64_t passes_pause_ns_ = 0;
  std::uint64_t passes_paused_until_ns_ = 0;
  sealing::Datagram sealed_;
  sealing::Datagram opened_;
};

}  // namespace txtriage::client
