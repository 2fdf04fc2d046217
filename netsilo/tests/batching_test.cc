#include "netsilo/tests/server_fixture.h"

namespace txtriage {
namespace {

using Tokens = std::vector<std::uint32_t>;

using Batching = ServerTest;

TEST_F(Batching, ResultsOfMixedSizesAndTheReleaseShareOnePacketToTheSwitch) {
  const auto asked = entries(32, {100, 0, 20});
  const Replies replies = send(batch(asked, 41));
  ASSERT_EQ(replies.packets.size(), 1U);
  EXPECT_EQ(replies.packets[0].peer.address, kSwitch);
  EXPECT_EQ(+wire::parse_batch(replies.packets[0].bytes)->header.queue, 7);
  EXPECT_EQ(replies.released, Tokens{41});
  for (const auto& [id, script, type, priority] : asked) {
    const Answer expected{id, Status::kCommitted,
                          Buffer(script.result_bytes, std::byte(2 * script.tag))};
    EXPECT_EQ(std::ranges::count(replies.answers, expected), 1);
  }
}

TEST_F(Batching, ReadBatchesAreAnsweredTogetherForAThirdOfTheTimeThatTheyWaited) {
  database.on_run = [this] { now_ns += kMillisecond / 32; };
  const auto sends_for_four_batches = [this](std::uint64_t age_ns) {
    std::vector<Packet> batches;
    for (int index = 0; index < 4; ++index) {
      batches.push_back(batch(entries(32, {1})));
      batches.back().age_ns = age_ns;
    }
    transports[0].sends = 0;
    EXPECT_EQ(exchange(batches).answers.size(), 4 * 32U);
    return transports[0].sends;
  };
  options.max_connections = 12;
  restart();
  EXPECT_EQ(sends_for_four_batches(0), 4U);
  EXPECT_EQ(sends_for_four_batches(6 * kMillisecond), 2U);
  EXPECT_EQ(sends_for_four_batches(100 * kMillisecond), 1U);
}

TEST_F(Batching, PaddingHoldsNoByteOfAnEarlierResult) {
  send(batch(entries(32, {116})));
  const Replies replies = send(batch(entries(32, {21, 0, 1})));
  const wire::Batch responses = wire::parse_batch(replies.packets.at(0).bytes).value();
  for (unsigned index = 0; index < 32; ++index) {
    const wire::Bytes item = responses.item(index);
    const wire::Bytes padding = item.subspan(12 + wire::parse_result_item(item)->bytes.size());
    EXPECT_EQ(std::ranges::count(padding, std::byte{0}), std::ssize(padding));
  }
}

TEST_F(Batching, ResponsesFitTheMtuAndReleaseOnce) {
  options.mtu = 1500;
  restart();
  const Replies replies = send(batch(entries(32, {100})));
  EXPECT_EQ(replies.packets.size(), 3U);
  for (const Packet& packet : replies.packets) EXPECT_LE(packet.bytes.size(), 1472U);
  EXPECT_EQ(replies.answers.size(), 32U);
  EXPECT_EQ(replies.released, Tokens{1});
}

TEST_F(Batching, ResponsesToAnRdmaBatchFitItsPathMtu) {
  Packet packet = batch(entries(32, {100}));
  packet.peer.rdma = true;
  const Replies replies = send(packet);
  EXPECT_EQ(replies.answers.size(), 32U);
  for (const Packet& sent : replies.packets)
    EXPECT_TRUE(sent.peer.rdma && sent.bytes.size() <= 1024);
}

TEST_F(Batching, WhatTheSwitchCannotSplitGoesAlone) {
  server->settings.max_results = 4;
  server->settings.max_result_class = wire::SizeClass::kMedium;
  const Replies replies = send(batch(entries(15, {20, 100, 2000})));
  std::map<Kind, int> kinds;
  for (const Packet& packet : replies.packets) ++kinds[*wire::kind_of(packet.bytes)];
  EXPECT_EQ(kinds, (std::map<Kind, int>{
                       {Kind::kResponses, 2}, {Kind::kResult, 5}, {Kind::kFragment, 10}}));
  EXPECT_EQ(replies.answers.size(), 15U);
}

TEST_F(Batching, EveryBatchIsReleasedOnceWhateverItHolds) {
  const auto asked = entries(2, {0, 2000});
  Packet malformed_entry = batch({asked[0]}, 5);
  malformed_entry.bytes[15] = std::byte{200};
  const Replies replies =
      exchange({batch({asked[0]}, 1), batch({asked[0]}, 2), batch({asked[1]}, 3),
                batch({{{9999, 0, 0}}}, 4), malformed_entry});
  EXPECT_EQ(replies.released, (Tokens{1, 2, 3, 4, 5}));
  EXPECT_EQ(counted().malformed.get(), 1U);
}

TEST_F(Batching, ABatchFromAnywhereButTheSwitchIsDropped) {
  Packet forged = batch(entries(1, {0}));
  forged.peer.address = kClient;
  EXPECT_TRUE(send(forged).packets.empty());
  EXPECT_EQ(counted().untrusted.get(), 1U);
  EXPECT_EQ(database.runs, Tags{});
}

TEST_F(Batching, PlainRequestsArePrefetchedTogetherAndAnsweredToTheirSources) {
  const auto asked = entries(2, {0});
  const Address steered{kSwitch.ip, 50'001};
  const Replies replies = exchange({request(asked[0]), request(asked[1], steered)});
  EXPECT_EQ(database.prefetched, std::vector<std::size_t>{2});
  EXPECT_EQ(replies.packets.at(0).peer.address, kClient);
  EXPECT_EQ(replies.packets.at(1).peer.address, steered);
}

TEST_F(Batching, TheServerReordersByPriorityAndTypeOnlyWhenAsked) {
  for (const bool reorder : {false, true}) {
    server->settings.server_reorder = reorder;
    const wire::RequestId id = connect();
    exchange({request({id, {0}, 1}), request({id + 1, {1}, 0}), request({id + 2, {2}, 1}),
              request({id + 3, {3}, 0}), request({id + 4, {4}, 1, 9})});
  }
  EXPECT_EQ(database.runs, (Tags{0, 1, 2, 3, 4, 4, 1, 3, 0, 2}));
}

TEST_F(Batching, FourThousandConnectionsRunFullWindows) {
  options.max_connections = 4096;
  restart();
  std::vector<Packet> batches;
  for (std::uint32_t token = 0; token < 4096; ++token)
    batches.push_back(batch(entries(32, {0}), token));
  const Replies replies = exchange(batches);
  EXPECT_EQ(replies.answers.size(), 131'072U);
  EXPECT_EQ(replies.released.size(), 4096U);
}

TEST_F(Batching, DamagedDatagramsAreCountedAndLeaveOtherConnectionsWorking) {
  const auto asked = entries(3, {0});
  const wire::RequestId bystander = connect();
  std::vector<Packet> damaged;
  for (const Packet& sound : {request(asked[0]), batch(asked), notice(Kind::kClose, asked[0].id)}) {
    for (std::size_t size = 0; size < sound.bytes.size(); size += 3) {
      damaged.push_back({{sound.bytes.begin(), sound.bytes.begin() + size}, sound.peer});
    }
    damaged.emplace_back(sound).bytes.push_back({});
    damaged.emplace_back(sound).bytes[0] = std::byte{2};
    damaged.emplace_back(sound).bytes[1] = std::byte{99};
  }
  EXPECT_TRUE(exchange(damaged).packets.empty());
  EXPECT_EQ(counted().malformed.get(), damaged.size());
  EXPECT_EQ(send(request({bystander})).answer().status, Status::kCommitted);
}

TEST_F(Batching, TheBreakdownCountsOnlyWhileItIsOn) {
  for (const bool on : {false, true}) {
    server->settings.breakdown = on;
    Packet packet = batch(entries(10, {0}));
    packet.age_ns = 3000;
    send(packet);
  }
  EXPECT_EQ(counted().breakdown.requests.get(), 10U);
  EXPECT_EQ(counted().breakdown.kernel_receive_ns.get(), 30'000U);
  EXPECT_EQ(counted().latency.buckets[2].get(), 20U);
}

class WideResults : public ServerTest {
 protected:
  WideResults() { server->settings.max_result_class = wire::SizeClass::kWidest; }
};

TEST_F(WideResults, EveryLengthUpToAFragmentReturnsWholeAmongResponses) {
  std::vector<Asked> asked = entries(2, {0});
  for (std::uint16_t bytes = 117; bytes <= wire::kFragmentBytes; ++bytes) {
    for (Asked& one : asked) one = {one.id + kWindow, {.result_bytes = bytes}};
    const Replies replies = send(batch(asked, bytes));
    ASSERT_EQ(replies.packets.size(), 1U) << bytes;
    EXPECT_EQ(replies.released, Tokens{bytes});
    EXPECT_EQ(replies.answers.at(1).bytes, Buffer(bytes, std::byte(database.runs.size() - 1)));
  }
}

TEST_F(WideResults, PacketsAreFilledToTheMtuAndPaddedWithZeros) {
  send(batch(entries(32, {1004})));
  const Replies replies = send(batch(entries(32, {1000, 200})));
  ASSERT_EQ(replies.packets.size(), 4U);
  EXPECT_EQ(replies.answers.size(), 32U);
  const wire::Bytes padding = wire::parse_batch(replies.packets[0].bytes)->item(1).subspan(220);
  EXPECT_EQ(Buffer(padding.begin(), padding.end()), Buffer(804));
}

TEST_F(WideResults, TheyTravelAloneIfTheSwitchCannotSplitThemOrOnlyOneFits) {
  const auto kind_of_reply = [&] {
    return wire::kind_of(send(batch(entries(2, {1000}))).packets.at(0).bytes);
  };
  restart();
  EXPECT_EQ(kind_of_reply(), Kind::kFragment);
  options.mtu = 1500;
  restart();
  server->settings.max_result_class = wire::SizeClass::kWidest;
  EXPECT_EQ(kind_of_reply(), Kind::kFragment);
}

using Overload = Batching;

TEST_F(Overload, SomeLateRequestsAreRefusedForGoodAndTheRestRun) {
  const auto asked = entries(32, {0});
  Packet late = batch(asked);
  late.age_ns = 251 * kMillisecond;
  const std::vector<Answer> answers = send(late).answers;
  EXPECT_EQ(std::ranges::count(answers, Status::kOverloaded, &Answer::status), 2);
  EXPECT_TRUE(std::ranges::is_permutation(send(batch(asked)).answers, answers));
  EXPECT_EQ(database.runs.size(), 30U);
}

TEST_F(Overload, ACopyThatQueuedBehindItsOriginalIsNotAnsweredAgain) {
  Packet copy = request({connect()});
  send(copy);
  now_ns += kMillisecond;
  copy.age_ns = 2 * kMillisecond;
  EXPECT_TRUE(send(copy).packets.empty());
  copy.age_ns = kMillisecond / 2;
  EXPECT_EQ(send(copy).answers.size(), 1U);
}

TEST_F(Overload, LongResultsStayWithinTheirBudgetUntilAcknowledged) {
  options.long_result_budget_bytes = 1000;
  restart();
  const wire::RequestId id = connect();
  const auto status_of = [&](const Asked& asked) { return send(request(asked)).answer().status; };
  EXPECT_EQ(status_of({id, {.result_bytes = 2000}}), Status::kCommitted);
  EXPECT_EQ(status_of({id + 1, {.result_bytes = 2000}}), Status::kOverloaded);
  EXPECT_EQ(status_of({id + 2, {}, 1}), Status::kCommitted);
  EXPECT_EQ(status_of({id + kWindow, {.result_bytes = 2000}}), Status::kCommitted);
  send(notice(Kind::kClose, id));
  EXPECT_EQ(server->connections.long_result_bytes().load(), 0U);
}

}  // namespace
}  // namespace txtriage
