// A server that seals, an honest client, and a second client whose keys the input may use.

#include <deque>

#include "client-lib/core/session.h"
#include "netsilo/server/seals.h"
#include "netsilo/server/worker.h"
#include "tests/fuzz/targets.h"

namespace txtriage::fuzz {
namespace {

using Buffer = std::vector<std::byte>;

constexpr Address kClient{0x0a000002, 5000};
constexpr Address kSwitch{0x0a0000fe, wire::kPort};

/// Of the honest client's arguments, which the server echoes: each way that they can travel.
constexpr std::size_t kLengths[] = {1, 60, 300, 1390, 3000};

Buffer arguments_of(std::size_t call) { return Buffer(kLengths[call], std::byte(call + 1)); }

class Network final : public Transport {
 public:
  std::span<const Incoming> receive(unsigned, std::uint64_t) override {
    return std::exchange(arriving, {});
  }
  unsigned send(std::span<const Outgoing> datagrams) override {
    for (const Outgoing& one : datagrams) sent.emplace_back(one.bytes.begin(), one.bytes.end());
    return 0;
  }

  std::span<const Incoming> arriving;
  std::vector<Buffer> sent;
};

/// Every connect gets a pass whose keys follow from its id.
class Passes final : public client::PassSource {
 public:
  explicit Passes(PassOffice& office) : office_(office) {}

  static sealing::Keys keys_of(std::uint64_t id) {
    return {{std::byte(id), std::byte{1}}, {std::byte(id), std::byte{2}}};
  }

  Offer take(Address, std::size_t, std::uint64_t now_ns) override {
    ++last_id_;
    const sealing::Pass pass{last_id_, keys_of(last_id_)};
    office_.grant({&pass, 1}, 0, kClient.ip, now_ns);
    return {pass};
  }
  void discard(Address, std::uint64_t) override {}
  void vouch_for(Address) override {}
  std::optional<Trouble> trouble() const override { return std::nullopt; }

 private:
  PassOffice& office_;
  std::uint64_t last_id_ = 0;
};

struct Party final : client::SessionListener {
  explicit Party(const client::SessionOptions& options) : session(options, *this) {}

  void on_completion(const client::Completion& call, std::uint64_t) override {
    ++ended;
    right += call.status == Status::kCommitted &&
             std::ranges::equal(call.result, arguments_of(call.tag));
  }
  void on_open(std::uint32_t) override {}

  client::Session session;
  std::size_t ended = 0;
  std::size_t right = 0;
};

class Deployment {
 public:
  Deployment() {
    for (Party* const caller : {&honest_, &other_}) {
      caller->session.set_server({1, wire::kPort});
      caller->session.resize(1, now_ns_);
      settle();
    }
    honest_id_ = honest_.session.connection(0).id;
    other_id_ = {other_.session.connection(0).id, other_.session.connection(0).token,
                 other_.session.connection(0).seal->first_sequence};
    for (Party* const caller : {&honest_, &other_}) {
      for (std::size_t call = 0; call < std::size(kLengths); ++call) {
        caller->session.submit(0, {.arguments = arguments_of(call)}, call, now_ns_);
      }
      caller->session.fetch(wire::Document::kSignatures, now_ns_);
      take_from(*caller);
    }
  }

  /// `bytes` change a datagram that was really sent, from `place` on, or are a new message.
  void act(unsigned action, std::size_t pick, std::size_t place, wire::Bytes bytes) {
    Buffer datagram = seen_[pick % seen_.size()];
    for (std::size_t at = place % datagram.size(); const std::byte byte : bytes) {
      if (at == datagram.size()) datagram.emplace_back();
      datagram[at++] ^= byte;
    }
    const sealing::Keys keys = Passes::keys_of(2);
    switch (action % 7) {
      case 0:
        return to_server(datagram, kClient);
      case 1:
        return to_server(Buffer(bytes.begin(), bytes.end()), kSwitch);
      case 2:
        return honest_.session.receive(datagram, now_ns_);
      case 3:
        return to_server(rewrapped(keys.to_server, pick, place, bytes), kClient);
      case 4:
        return other_.session.receive(rewrapped(keys.to_client, pick, place, bytes), now_ns_);
      case 5:
        return to_server(sealed_request(keys.to_server, pick, place, bytes), kClient);
      default:
        datagram.resize(place % datagram.size());
        to_server(datagram, kClient);
        return honest_.session.receive(datagram, now_ns_);
    }
  }

  std::string finish() {
    for (int round = 0; round < 100 && honest_.session.awaits_answer(); ++round) {
      now_ns_ += 50'000'000;
      honest_.session.poll(now_ns_);
      settle();
    }
    if (honest_.ended != std::size(kLengths)) return "an honest call did not end exactly once";
    if (honest_.right != honest_.ended) return "an honest call got what the server never said";
    if (honest_runs_ != honest_.ended) return "a call ran that the honest client never made";
    return honest_.session.signatures() == server_.catalog.signatures ? "" : "a document changed";
  }

 private:
  static ServerOptions options() {
    ServerOptions options{
        .switch_address = kSwitch, .max_connections = 4, .window = 8, .faults = {}};
    options.sealing = Sealing::kRequired;
    return options;
  }

  /// What the holder of the second connection's key can make of a message that it has seen.
  Buffer rewrapped(const sealing::Key& key, std::size_t pick, std::size_t place,
                   wire::Bytes bytes) {
    const sealing::Aead aead(key);
    sealing::Datagram message{};
    const auto real = sealing::unwrap(aead, seen_[pick % seen_.size()], message);
    if (!real) message = {std::byte{wire::kVersion}, std::byte(pick)};
    std::size_t length = real ? real->size() : sizeof(wire::Preamble);
    std::size_t at = place % length;
    for (const std::byte byte :
         bytes.first(std::min(bytes.size(), wire::kMaxClientDatagramBytes - at))) {
      message[at++] ^= byte;
    }
    length = sealing::wrap(aead, {other_id_.connection, 0, ++counter_, other_id_.connect_token},
                           message.data(), std::max(length, at));
    return {message.data(), message.data() + length};
  }

  Buffer sealed_request(const sealing::Key& key, std::size_t pick, std::size_t place,
                        wire::Bytes bytes) const {
    wire::RequestId id = other_id_;
    id.sequence += place;
    const auto type = static_cast<std::uint8_t>(pick % 2);
    sealing::Datagram sealed;
    Buffer datagram(wire::kMaxClientDatagramBytes);
    datagram.resize(wire::encode_request(
        {.connection = id.connection,
         .connect_token = id.connect_token,
         .sequence = id.sequence,
         .type = type,
         .arguments = sealing::seal_arguments(sealing::Aead(key), id, type, bytes, sealed.data())},
        datagram.data()));
    return datagram;
  }

  void to_server(const Buffer& datagram, Address from) {
    const Incoming incoming{datagram, {from}};
    network_.arriving = {&incoming, 1};
    const Round& round = worker_.next_round(0);
    for (const Job& job : round.jobs) {
      honest_runs_ += job.ticket.id.connection == honest_id_;
      worker_.keep(job.ticket, wire::Status::kCommitted, job.arguments);
      worker_.deliver(job.ticket);
    }
    for (const RefusedJob& refused : round.refused) {
      worker_.keep(refused.ticket, refused.status, {});
      worker_.deliver(refused.ticket);
    }
    worker_.flush();
    for (Buffer& answer : std::exchange(network_.sent, {})) seen_.push_back(std::move(answer));
  }

  void take_from(Party& caller) {
    client::Outbox& outbox = caller.session.outbox();
    for (std::size_t index = 0; index < outbox.size(); ++index) {
      seen_.emplace_back(outbox[index].bytes.begin(), outbox[index].bytes.end());
    }
    outbox.clear();
  }

  /// Everyone gets all that has been sent and not yet passed on.
  void settle() {
    for (take_from(honest_), take_from(other_); passed_ < seen_.size(); ++passed_) {
      to_server(seen_[passed_], kClient);
      for (Party* const caller : {&honest_, &other_}) {
        caller->session.receive(seen_[passed_], now_ns_);
      }
      take_from(honest_);
    }
  }

  std::uint64_t now_ns_ = 1'000'000'000;
  Server server_{options(),
                 {{{"echo", 4000, 4000}}, {{0}}, "signatures"},
                 {[this] { return now_ns_; }, std::minstd_rand()}};
  Network network_;
  ConnectionLog log_;
  Worker worker_{server_, 0, network_, log_};
  const client::SessionOptions client_options_{
      .passes = std::make_shared<Passes>(server_.connections.seals()->passes)};
  Party honest_{client_options_};
  Party other_{client_options_};
  int honest_id_ = -1;
  wire::RequestId other_id_;
  std::uint32_t counter_ = 100;
  std::size_t honest_runs_ = 0;
  std::deque<Buffer> seen_;
  std::size_t passed_ = 0;
};

}  // namespace

std::string sealed(wire::Bytes input) {
  struct Step {
    std::uint8_t action;
    std::uint8_t pick;
    wire::Big16 place;
    std::uint8_t bytes;
  };
  constexpr int kMaxSteps = 64;
  Deployment deployment;
  for (int steps = 0; steps < kMaxSteps && input.size() >= sizeof(Step); ++steps) {
    const auto step = wire::load<Step>(input.data());
    input = input.subspan(sizeof step);
    const wire::Bytes bytes = input.first(std::min<std::size_t>(step.bytes, input.size()));
    input = input.subspan(bytes.size());
    deployment.act(step.action, step.pick, step.place, bytes);
  }
  return deployment.finish();
}

}  // namespace txtriage::fuzz
