// How a sealed connection opens, or is refused.

#include "netsilo/tests/sealed_fixture.h"

namespace txtriage {
namespace {

TEST_F(SealedTest, APlainClientIsToldThatSealingIsRequired) {
  client_options.passes = nullptr;
  open();
  EXPECT_EQ(session->counts().unsealed, 1U);

  // One that is older than sealing offers no feature that says so.
  const auto accept = wire::parse_accept(send(notice(Kind::kConnect, {}, 9)).packets.at(0).bytes);
  EXPECT_NE(accept.value().layout.type_names.at(0).find("requires sealing"), std::string::npos);
  const wire::RequestId id{accept->header.connection, accept->header.connect_token, 0};
  const Answer answer = send(request({id})).answer();
  EXPECT_EQ(answer.status, wire::Status::kBadCall);
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(&answer.bytes[1]), answer.bytes.size() - 1),
            "sealing is required");

  EXPECT_EQ(counted().unsealed.get(), 2U);
  EXPECT_EQ(server->connections.count(), 0U);
  EXPECT_TRUE(database.runs.empty());
}

TEST_F(SealedTest, TheNewsThatSealingIsRequiredIsNoLongerThanWhatAskedForIt) {
  const auto accept = wire::parse_accept(send(notice(Kind::kConnect, {}, 9)).packets.at(0).bytes);
  const wire::RequestId id{accept.value().header.connection, accept->header.connect_token, 0};
  const auto bytes_in_and_out = [&](const Buffer& datagram) {
    return std::to_string(datagram.size()) + " " +
           std::to_string(send(Packet{datagram}).packets.at(0).bytes.size());
  };

  const wire::Request empty{.connection = id.connection, .connect_token = id.connect_token};
  Buffer shortest = encoded([&](std::byte* out) { return encode_request(empty, out); });
  EXPECT_EQ(bytes_in_and_out(shortest), "36 36");
  shortest.resize(shortest.size() - wire::kTrailerBytes);
  EXPECT_EQ(bytes_in_and_out(shortest), "32 16");

  const auto last_piece = [&](std::uint32_t count) {
    const Buffer bytes(count, std::byte{1});
    constexpr std::uint32_t kOffset = wire::kFragmentBytes;
    const wire::Piece piece{
        .id = id, .total_bytes = kOffset + count, .offset = kOffset, .bytes = bytes};
    return encoded([&](std::byte* out) { return encode_piece(piece, out); });
  };
  EXPECT_EQ(bytes_in_and_out(last_piece(1)), "29 16");
  EXPECT_EQ(bytes_in_and_out(last_piece(7)), "35 16");
  EXPECT_EQ(bytes_in_and_out(last_piece(8)), "36 36");
}

TEST_F(SealedTest, ASealingClientTakesNoPlainAccept) {
  options.sealing = Sealing::kOff;
  restart();
  open();
  to_client(serve({notice(Kind::kConnect, {}, passes->taken.at(0).id)}));
  EXPECT_EQ(session->open_count(), 0U);
  EXPECT_EQ(session->counts().forged, 1U);
}

TEST_F(SealedTest, APassOpensNothingForAnotherAddress) {
  options.verification = Verification::kLenient;
  restart();
  ask_for(1);
  const Packet connect = from_client().at(0);
  EXPECT_TRUE(serve({{connect.bytes, {kStranger}}, changed(connect, 30)}).empty());
  EXPECT_EQ(counted().untrusted.get(), 1U);
  EXPECT_EQ(counted().forged.get(), 1U);
  to_client(serve({connect}));
  EXPECT_EQ(session->open_count(), 1U);
}

TEST_F(SealedTest, ALostAcceptIsRepeatedAndOnlyTheServerCanSayThatItIsFull) {
  ask_for(5);
  serve(from_client());
  Packet full = notice(Kind::kRefusal, {}, passes->taken.at(0).id);
  full.bytes[sizeof(wire::Preamble) + offsetof(wire::Notice, detail)] = std::byte{1};
  to_client({full});
  EXPECT_EQ(session->counts().refusals, 0U);

  run_for(3000);
  EXPECT_EQ(session->open_count(), 4U);
  EXPECT_GT(session->counts().refusals, 0U);
  EXPECT_EQ(session->connection(0).nonce, passes->taken[0].id);
}

TEST_F(SealedTest, ALateServerOpensOnlyTheConnectionsThatTheClientHas) {
  ask_for(2);
  for (int round = 0; round < 1000; ++round) session->poll(now_ns += 10 * kMillisecond);
  to_client(serve(from_client()));
  EXPECT_EQ(session->open_count(), 2U);
  EXPECT_EQ(server->connections.count(), 2U);
  EXPECT_EQ(passes->taken.size(), 2U);
}

TEST_F(SealedTest, AClientThatReturnsFromAnotherReplicaTakesUpItsOldPasses) {
  ask_for(2);
  serve(from_client());
  session->set_server({2, wire::kPort});
  session->poll(now_ns);
  from_client();
  session->set_server({1, wire::kPort});
  run_for(10);
  EXPECT_EQ(session->open_count(), 2U);
  EXPECT_EQ(server->connections.count(), 2U);
  EXPECT_EQ(passes->taken.size(), 4U);
}

TEST_F(SealedTest, AFullPrimaryIsNotTakenForASilentOne) {
  open(4);
  client::Remote remote(client_options, listener());
  const Address primary{1, wire::kPort};
  remote.set_addresses({primary, {2, wire::kPort}});
  remote.session.resize(1, now_ns);
  for (int round = 0; round < 4000; ++round) {
    remote.session.poll(now_ns += 10 * kMillisecond);
    remote.watch(now_ns);
    ASSERT_EQ(remote.address(), primary);
    for (const Packet& answer : serve(from(remote.session)))
      remote.receive(answer.bytes, primary, now_ns);
  }
  EXPECT_GT(remote.session.counts().refusals, 10U);
  EXPECT_LT(passes->taken.size(), 25U);
}

TEST_F(SealedTest, APassThatTheServerHasForgottenIsReplaced) {
  ask_for(1);
  restart();
  const Packet connect = from_client().at(0);
  const Packet refusal = serve({connect}).at(0);
  EXPECT_LE(refusal.bytes.size(), connect.bytes.size());
  to_client({refusal});
  run_for(300);
  EXPECT_EQ(session->open_count(), 1U);
  EXPECT_EQ(passes->taken.size(), 2U);
}

TEST_F(SealedTest, AClientAsksAFullServerEverLessOftenAndStillGetsAPlaceThatComesFree) {
  open(5);
  run_for(60'000);
  EXPECT_EQ(session->open_count(), 4U);
  EXPECT_LT(passes->taken.size(), 25U);
  ConnectionLog log;
  server->connections.close(owner().connection, owner().connect_token, log);
  run_for(4100);
  EXPECT_EQ(session->connection(4).state, client::Connection::State::kOpen);
}

TEST(PassOffice, APassIsGoodOnceAndNotForLongAndAnAddressHoldsOnlySoMany) {
  PassOffice office;
  std::vector<sealing::Pass> passes(PassOffice::kMaxPassesPerAddress + 1);
  for (std::uint64_t id = 0; sealing::Pass& pass : passes) pass.id = id++;
  EXPECT_EQ(office.grant(passes, 7, 1, 0), PassOffice::kMaxPassesPerAddress);
  EXPECT_EQ(office.grant(std::span(passes).last(1), 8, 2, 0), 1U);
  EXPECT_EQ(office.find(0, 1).value().user, 7U);
  EXPECT_TRUE(office.use_up(0));
  EXPECT_FALSE(office.use_up(0));
  EXPECT_FALSE(office.find(1, sealing::kPassLifeNs));
}

}  // namespace
}  // namespace txtriage
