// What a sealed connection lets through, and what it does not.

#include <set>

#include "netsilo/tests/sealed_fixture.h"

namespace txtriage {
namespace {

using Ending = txtriage::Status;

constexpr std::size_t kDescriptorOffset = sizeof(wire::Preamble) + sizeof(wire::Envelope);
constexpr std::size_t kSealedScriptBytes = sizeof(Script) + sealing::kArgumentOverheadBytes;

Buffer filled(std::size_t count, int value) { return Buffer(count, static_cast<std::byte>(value)); }

TEST_F(SealedTest, ArgumentsAndResultsOfEveryLengthArriveWhole) {
  open();
  for (const std::uint16_t bytes : {0, 4, 5, 100, 101, 1380, 1381, 1384, 1385, 1396, 1401, 60000}) {
    const int first_byte = 7 + static_cast<int>(database.runs.size());
    submit({7, Outcome::kRolledBack, bytes}, filled(bytes, 0xa5));
    settle();
    ASSERT_EQ(ended.size(), database.runs.size()) << bytes;
    EXPECT_EQ(ended.back().status, Ending::kRolledBack);
    EXPECT_EQ(ended.back().result, filled(bytes, first_byte));
    const Buffer& got = database.last_arguments;
    EXPECT_EQ(Buffer(got.begin() + sizeof(Script), got.end()), filled(bytes, 0xa5));
  }
  EXPECT_EQ(ended.size(), 12U);
  EXPECT_EQ(counted().forged.get() + counted().malformed.get() + session->counts().forged, 0U);
}

TEST_F(SealedTest, BundlesBatchesAndStagedEntriesAreOpened) {
  client_options.bundles = true;
  open();
  for (std::uint8_t tag : {1, 2, 3}) submit({.tag = tag, .result_bytes = 5});
  settle();
  EXPECT_EQ(counted().bundles.get(), 1U);

  const auto responses = serve({batched(intercept({.tag = 4, .result_bytes = 100}))});
  EXPECT_EQ(wire::parse_batch(responses.at(0).bytes)->preamble.size_class, wire::SizeClass::kLarge);
  to_client(split(responses));

  const Packet staged = intercept({.tag = 5}, filled(300, 1));
  std::ranges::copy(staged.bytes, transports[0].ring_memory.begin());
  const wire::Request parsed = wire::parse_request(staged.bytes).value();
  to_client(split(serve({batch({{{parsed.connection, 0, parsed.sequence}}}, 1, 0)})));

  EXPECT_EQ(database.runs, (Tags{1, 2, 3, 4, 5}));
  ASSERT_EQ(ended.size(), 5U);
  EXPECT_EQ(ended[3].result, filled(100, 4 + 3));
  EXPECT_EQ(counted().staged.get(), 1U);
}

TEST_F(SealedTest, AChangedByteOfAnEntrysIdentityOrArgumentsRunsNothing) {
  open(4);  // So that a changed connection is another that is open.
  const Packet entry = batched(intercept({.tag = 1}));
  constexpr std::size_t kFirst = sizeof(wire::Preamble) + sizeof(wire::BatchHeader);
  constexpr std::size_t kBytes = sizeof(wire::Descriptor) + kSealedScriptBytes;
  for (std::size_t at = kFirst; at < kFirst + kBytes; ++at) {
    EXPECT_TRUE(Replies(serve({changed(entry, at)})).answers.empty()) << at;
  }
  EXPECT_EQ(counted().unknown_connection.get(), 1U);  // The connection's high byte.
  EXPECT_EQ(counted().forged.get(), kBytes - 1);
  EXPECT_TRUE(database.runs.empty());

  // None of them has claimed or advanced the lane.
  to_client(split(serve({entry})));
  EXPECT_EQ(ended.at(0).status, Ending::kCommitted);
}

TEST_F(SealedTest, ARequestReplayedOnAnotherConnectionRunsNothing) {
  options.faults.first_sequence = 64;  // Only the key tells the two apart.
  restart();
  open(2);
  const Packet real = intercept({.tag = 1});
  wire::Request moved = wire::parse_request(real.bytes).value();
  moved.connection = owner(1).connection;
  moved.connect_token = owner(1).connect_token;
  const Packet replay{encoded([&](std::byte* out) { return wire::encode_request(moved, out); })};
  EXPECT_TRUE(Replies(serve({replay, batched(replay)})).answers.empty());
  EXPECT_EQ(counted().forged.get(), 2U);
  EXPECT_TRUE(database.runs.empty());
}

TEST_F(SealedTest, NothingPlainActsInASealedConnectionsName) {
  options.sealing = Sealing::kOptional;
  restart();
  open();
  const wire::RequestId id = owner() + wire::parse_request(intercept({}).bytes)->sequence;
  const Buffer bytes = filled(wire::kFragmentBytes, 0);
  const wire::Piece piece{.id = id, .type = 1, .flight = 1, .total_bytes = 2000, .bytes = bytes};
  const wire::ExcerptHeader query{.connection = id.connection, .connect_token = id.connect_token};
  const auto answers =
      serve({request({id}),
             bundle({{id}}),
             batch({{id}}),
             notice(Kind::kKeepAlive, id),
             notice(Kind::kClose, id),
             {encoded([&](std::byte* out) { return wire::encode_piece(piece, out); })},
             {encoded([&](std::byte* out) { return wire::encode_query(query, out); })}});
  ASSERT_EQ(answers.size(), 1U);
  EXPECT_EQ(wire::kind_of(answers[0].bytes), Kind::kRelease);
  EXPECT_EQ(counted().forged.get(), 7U);
  EXPECT_TRUE(database.runs.empty());

  run_for(1000);
  EXPECT_EQ(ended.at(0).status, Ending::kCommitted);
  EXPECT_EQ(send(request({connect()})).answer().status, wire::Status::kCommitted);
}

TEST_F(SealedTest, OneClientCannotWrapAMessageInAnothersName) {
  open(2);
  Packet close = notice(Kind::kClose, owner(1));
  const std::size_t bytes = close.bytes.size();
  close.bytes.resize(bytes + sealing::kWrapBytes);
  sealing::wrap(sealing::Aead(passes->taken[0].keys.to_server),
                {owner(0).connection, 0, 100, owner(0).connect_token}, close.bytes.data(), bytes);
  serve({close});
  EXPECT_EQ(counted().forged.get(), 1U);
  EXPECT_EQ(server->connections.count(), 2U);
}

TEST_F(SealedTest, AChangedPieceIsNeverPartOfTheArguments) {
  open();
  submit({.tag = 1}, filled(2000, 3));
  const std::vector<Packet> pieces = from_client();
  for (const std::size_t at : {3, 8, 16, 24, 30, 700}) serve({changed(pieces[0], at)});
  EXPECT_EQ(counted().forged.get(), 6U);
  EXPECT_EQ(server->assemblies.bytes(), 0U);
  to_client(serve(pieces));
  EXPECT_EQ(ended.at(0).status, Ending::kCommitted);
}

TEST_F(SealedTest, NeitherCopiesNorForgeriesKeepAConnectionAlive) {
  open();
  submit({});
  run_for(options.idle_timeout_ms / 3);
  std::vector<Packet> recorded{notice(Kind::kSteeringProbe, owner())};
  for (const Packet& packet : captured) {
    recorded.push_back(packet);
    recorded.push_back(changed(packet, packet.bytes.size() - 10));
  }
  ASSERT_TRUE(std::ranges::any_of(
      recorded, [](const Packet& one) { return wire::kind_of(one.bytes) == Kind::kKeepAlive; }));
  for (int sweep = 0; sweep < 6; ++sweep) {
    now_ns += options.idle_timeout_ms / 4 * kMillisecond;
    serve(recorded);
  }
  EXPECT_EQ(counted().expired.get(), 1U);
  EXPECT_EQ(server->connections.count(), 0U);  // Nor has the copy of its connect opened another.
  EXPECT_EQ(database.runs.size(), 1U);
}

TEST_F(SealedTest, NoForgedResultOrStatusReachesTheCaller) {
  open();
  const Packet call = intercept({1, Outcome::kRolledBack, 4});
  const Packet real = serve({call}).at(0);
  for (std::size_t at = sizeof(wire::Preamble); at < real.bytes.size(); ++at) {
    to_client({changed(real, at)});
  }
  const wire::RequestId id = wire::parse_result(real.bytes)->id;
  for (int status = 0; status < static_cast<int>(wire::Status::kUnknown); ++status) {
    to_client({result_of({id, static_cast<wire::Status>(status), {}})});
  }
  // The answer to another call, and the client's own words.
  const Packet other = serve({intercept({2, Outcome::kCommitted, 4})}).at(0);
  to_client({result_of({id, {}, wire::parse_result(other.bytes)->bytes}),
             result_of({id, {}, wire::parse_request(call.bytes)->arguments})});
  EXPECT_TRUE(ended.empty());
  EXPECT_EQ(session->counts().overloads, 0U);
  EXPECT_GE(session->counts().forged, 20U + 6 + 2);

  to_client({real});
  EXPECT_EQ(ended.at(0).status, Ending::kRolledBack);
}

TEST_F(SealedTest, AForgedFragmentSpoilsNoLongResult) {
  open();
  const std::vector<Packet> fragments = serve({intercept({.tag = 9, .result_bytes = 3000})});
  to_client({changed(fragments.at(1), 500)});
  to_client(fragments);
  EXPECT_EQ(session->counts().forged, 1U);
  EXPECT_EQ(ended.at(0).result, filled(3000, 9));
}

TEST_F(SealedTest, NoSuchConnectionIsBelievedOnlyOfASilentServer) {
  database.durable = true;
  restart();
  open();
  // A copy from elsewhere gets the server itself to say it, of a call that is still to be answered.
  Packet call = intercept({.tag = 1});
  exchange({call});
  call.peer.address = kStranger;
  const Replies hearsay = exchange({call});
  ASSERT_EQ(hearsay.answer().status, wire::Status::kUnknown);
  to_client(hearsay.packets);
  for (int round = 0; round < 200; ++round) {
    now_ns += 10 * kMillisecond;
    session->poll(now_ns);
    to_client(exchange(from_client()).packets);
  }
  EXPECT_TRUE(ended.empty());
  to_client(serve({}));
  EXPECT_EQ(ended.at(0).status, Ending::kCommitted);

  database.durable = false;
  restart();
  submit({.tag = 2});
  run_for(2000);
  EXPECT_EQ(ended.at(1).status, Ending::kUnknown);
  EXPECT_EQ(session->counts().reconnects, 1U);
  EXPECT_EQ(session->open_count(), 1U);
  EXPECT_EQ(database.runs, Tags{1});
}

TEST_F(SealedTest, AReplayAfterARestartNeverRunsTwice) {
  database.durable = true;
  restart();
  open();
  submit({.tag = 1});
  settle();
  serve({intercept({.tag = 2, .result_bytes = 1})});  // The client never gets this answer.
  const std::vector<Packet> recorded = captured;

  restart();
  serve(recorded);
  run_for(1000);
  EXPECT_EQ(ended.at(1).result, filled(1, 2 + 1));
  EXPECT_EQ(session->counts().reconnects, 0U);

  // The client has named the new era, so results are as short as before.
  const auto responses = serve({batched(intercept({.tag = 3}))});
  EXPECT_EQ(wire::kind_of(responses.back().bytes), Kind::kResponses);
  to_client(split(responses));
  EXPECT_EQ(ended.size(), 3U);

  database.durable = false;
  restart();
  serve(recorded);
  EXPECT_EQ(server->connections.count(), 0U);
  EXPECT_EQ(database.runs, (Tags{1, 2, 3}));
}

TEST_F(SealedTest, AConnectionComesBackOnlyAsWhatItWas) {
  database.durable = true;
  for (const auto& [after, left] :
       {std::pair(Sealing::kOptional, 2U), {Sealing::kOff, 1U}, {Sealing::kRequired, 1U}}) {
    options.sealing = Sealing::kOptional;
    options.window /= 2;  // The last round's connections are dropped.
    restart();
    open();
    connect();
    database.flush();
    options.sealing = after;
    restart();
    EXPECT_EQ(server->connections.count(), left);
    EXPECT_EQ(server->connections.gate(owner().connection).sealed != 0, after != Sealing::kOff);
  }
}

// As after a restore from a backup, or under two primaries: one request may get two results.
TEST_F(SealedTest, ServersThatRestoreAConnectionShareNoNonce) {
  database.durable = true;
  restart();
  open();
  const Packet call = intercept({.result_bytes = 16});
  std::set<Buffer> key_streams;
  for (int life = 0; life < 3; ++life) {
    Seals& seals = *server->connections.seals();
    const wire::RequestId id = owner() + wire::parse_request(call.bytes)->sequence;
    const Buffer zeros = filled(16, 0);
    sealing::Datagram out;
    EXPECT_EQ(seals.seal({id, {}, zeros}, out).has_value(), life == 0);
    run_for(options.idle_timeout_ms * 2 / 3);
    const wire::Bytes sealed = seals.seal({id, {}, zeros}, out).value().bytes.first(zeros.size());
    key_streams.emplace(sealed.begin(), sealed.end());
    EXPECT_FALSE(seals.seal({id, wire::Status::kUnknown, {}}, out));
    restart();
  }
  EXPECT_EQ(key_streams.size(), 3U);
}

TEST_F(SealedTest, AConnectionIsReplacedBeforeItsNumbersComeRound) {
  client_options.worn_out_after = 3 * kWindow;
  open();
  for (int call = 0; call < 10; ++call) {
    ASSERT_TRUE(session->has_room(0));
    submit({});
    run_for(300);
  }
  EXPECT_EQ(std::ranges::count(ended, Ending::kCommitted, &Ended::status), 10);
  EXPECT_EQ(passes->taken.size(), 3U);
  EXPECT_EQ(server->connections.count(), 1U);

  // And the server holds to that a client that does not.
  const sealing::Aead key(passes->taken.back().keys.to_server);
  const Script script{};
  wire::RequestId id = owner() + session->connection(0).seal->first_sequence;
  for (int leap = 0; leap < 256; ++leap) {
    id = id + wire::kMaxRequestAdvance;
    sealing::Datagram room;
    const wire::Request leaping{.connection = id.connection,
                                .connect_token = id.connect_token,
                                .sequence = id.sequence,
                                .arguments = sealing::seal_arguments(
                                    key, id, 0, std::as_bytes(std::span(&script, 1)), room.data())};
    send({encoded([&](std::byte* out) { return wire::encode_request(leaping, out); })});
  }
  EXPECT_EQ(database.runs.size(), 10U + 253);
}

TEST_F(SealedTest, ACaptureHoldsNothingInTheClearAndAPlainOneDoes) {
  catalog.signatures = std::string(100, 'S');
  options.sealing = Sealing::kOptional;
  restart();
  const auto in_the_clear = [&] {
    captured.clear();
    open();
    session->fetch(wire::Document::kSignatures, now_ns);
    std::vector<int> secrets{'S'};
    for (const std::uint16_t bytes : {50, 500, 5000}) {
      secrets.push_back(0x80 + static_cast<int>(database.runs.size()));
      secrets.push_back(0x40 + bytes % 7);
      submit({.tag = 0x80, .result_bytes = bytes}, filled(bytes, secrets.back()));
      settle();
    }
    EXPECT_EQ(session->signatures(), catalog.signatures);
    return std::ranges::count_if(secrets, [&](int secret) {
      return std::ranges::any_of(captured, [&](const Packet& packet) {
        const Buffer& bytes = packet.bytes;
        return std::search_n(bytes.begin(), bytes.end(), 8, std::byte(secret)) != bytes.end();
      });
    });
  };
  EXPECT_EQ(in_the_clear(), 0);
  client_options.passes = nullptr;
  EXPECT_EQ(in_the_clear(), 7);
}

}  // namespace
}  // namespace txtriage
