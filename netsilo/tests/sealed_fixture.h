// The real client and the real server, sealed. The test carries every datagram between them.
#pragma once

#include "client-lib/core/remote.h"
#include "netsilo/server/seals.h"
#include "netsilo/tests/server_fixture.h"

namespace txtriage {

class SealedTest : public ServerTest, client::SessionListener {
 protected:
  struct Ended {
    txtriage::Status status;
    Buffer result;
  };

  /// Stands in for TLS.
  struct Passes final : client::PassSource {
    explicit Passes(SealedTest& of) : test(of) {}

    Offer take(Address, std::size_t, std::uint64_t now) override {
      sealing::Pass pass{random() & sealing::kMaxEra};
      for (sealing::Key* key : {&pass.keys.to_server, &pass.keys.to_client}) {
        wire::store(key->data(), random(), random());
      }
      if (Seals* const seals = test.server->connections.seals()) {
        seals->passes.grant({&pass, 1}, 0, kClient.ip, now);
      }
      return {taken.emplace_back(pass)};
    }
    void discard(Address, std::uint64_t) override {}
    void vouch_for(Address) override {}
    std::optional<Trouble> trouble() const override { return std::nullopt; }

    SealedTest& test;
    std::mt19937_64 random;
    std::vector<sealing::Pass> taken;
  };

  std::shared_ptr<Passes> passes = std::make_shared<Passes>(*this);
  client::SessionOptions client_options{.seed = 1, .passes = passes};
  std::optional<client::Session> session;
  std::vector<Ended> ended;
  std::vector<Packet> captured;  ///< All that the client and the server have sent.

  SealedTest() {
    catalog.types[0].argument_bytes = wire::kMaxLongArgumentBytes;
    options.sealing = Sealing::kRequired;
    restart();
  }

  client::SessionListener& listener() { return *this; }

  /// The connects stay in the client's outbox.
  void ask_for(std::uint32_t connections) {
    session.emplace(client_options, listener());
    session->set_server({1, wire::kPort});
    session->resize(connections, now_ns);
  }

  void open(std::uint32_t connections = 1) {
    ask_for(connections);
    settle();
  }

  /// The arguments are the script, and then `padding`.
  void submit(Script script, const Buffer& padding = {}, std::uint32_t connection = 0) {
    Buffer arguments(sizeof script + padding.size());
    std::ranges::copy(padding, wire::store(arguments.data(), script));
    session->submit(connection, {.arguments = arguments}, 0, now_ns);
  }

  std::vector<Packet> from_client() { return from(*session); }

  std::vector<Packet> from(client::Session& sender) {
    std::vector<Packet> packets;
    client::Outbox& outbox = sender.outbox();
    for (std::size_t index = 0; index < outbox.size(); ++index) {
      packets.push_back({{outbox[index].bytes.begin(), outbox[index].bytes.end()}});
      captured.push_back(packets.back());
    }
    outbox.clear();
    return packets;
  }

  /// What the server answers, once that is durable.
  std::vector<Packet> serve(const std::vector<Packet>& packets) {
    std::vector<Packet> answers = exchange(packets).packets;
    database.flush();
    std::ranges::copy(exchange().packets, std::back_inserter(answers));
    std::ranges::copy(answers, std::back_inserter(captured));
    return answers;
  }

  void to_client(const std::vector<Packet>& packets) {
    for (const Packet& packet : packets) session->receive(packet.bytes, now_ns);
  }

  void settle() {
    for (std::vector<Packet> sent; !(sent = from_client()).empty();) to_client(serve(sent));
  }

  void run_for(std::uint64_t ms) {
    for (settle(); ms >= 10; ms -= 10) {
      now_ns += 10 * kMillisecond;
      session->poll(now_ns);
      settle();
    }
  }

  /// Submits a call, and keeps its one datagram from the server.
  Packet intercept(Script script, const Buffer& padding = {}, std::uint32_t connection = 0) {
    submit(script, padding, connection);
    return from_client().at(0);
  }

  wire::RequestId owner(std::uint32_t connection = 0) const {
    return {session->connection(connection).id, session->connection(connection).token};
  }

  /// As a switch would batch it.
  static Packet batched(const Packet& request) {
    constexpr std::size_t kEntryOffset = sizeof(wire::Preamble) + sizeof(wire::Envelope);
    const wire::SizeClass size = wire::load<wire::Preamble>(request.bytes.data()).size_class;
    const auto encode = [&](std::byte* out) {
      std::byte* const entry =
          wire::store(out, wire::Preamble{.kind = Kind::kBatch, .size_class = size},
                      wire::BatchHeader{7, 1, wire::Cause::kFull, 1});
      return std::copy_n(&request.bytes[kEntryOffset], wire::stride_bytes(size), entry) - out;
    };
    return {encoded(encode), {kSwitch}};
  }

  /// As a switch would split them.
  static std::vector<Packet> split(const std::vector<Packet>& responses) {
    std::vector<Packet> results;
    for (const Answer& answer : Replies(responses).answers) {
      results.push_back(result_of({answer.id, answer.status, answer.bytes}));
    }
    return results;
  }

  static Packet result_of(const wire::Result& result) {
    return {encoded([&](std::byte* out) { return wire::encode_result(result, 0, out); })};
  }

  static Packet changed(Packet packet, std::size_t at) {
    packet.bytes.at(at) ^= std::byte{1};
    return packet;
  }

 private:
  void on_completion(const client::Completion& completion, std::uint64_t) override {
    ended.push_back({completion.status, {completion.result.begin(), completion.result.end()}});
  }
  void on_open(std::uint32_t) override {}
};

}  // namespace txtriage
