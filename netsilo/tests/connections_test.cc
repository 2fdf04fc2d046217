#include "netsilo/tests/server_fixture.h"

namespace txtriage {
namespace {

using Connecting = ServerTest;

Kind only_kind(const Replies& replies) { return *wire::kind_of(replies.packets.at(0).bytes); }

TEST_F(Connecting, CopiesOfAConnectGetOneConnection) {
  const Packet hello = notice(Kind::kConnect, {}, 77);
  const Buffer accept = send(hello).packets.at(0).bytes;
  EXPECT_EQ(wire::parse_accept(accept).value().layout,
            (wire::Layout{2, {{0}, {1}}, {"long", "short", "bare"}}));
  EXPECT_EQ(send(hello, 1).packets.at(0).bytes, accept);
  EXPECT_NE(send(notice(Kind::kConnect, {}, 77, kStranger)).packets.at(0).bytes, accept);
  EXPECT_EQ(server->connections.count(), 2U);
}

TEST_F(Connecting, AFullServerRefusesUntilOneCloses) {
  const std::array open{connect(), connect(), connect(), connect()};
  const Packet hello = notice(Kind::kConnect, {}, 77);
  EXPECT_EQ(only_kind(send(hello)), Kind::kRefusal);
  send(notice(Kind::kClose, open[2]));
  EXPECT_EQ(only_kind(send(hello)), Kind::kAccept);
}

TEST_F(Connecting, AWrongTokenOrAddressNeitherRunsNorReadsNorCloses) {
  const wire::RequestId id = connect();
  send(request({id, {.tag = 1, .result_bytes = 8}}));
  const wire::RequestId guessed{id.connection, id.connect_token + 1, id.sequence};
  for (const auto& [used, from] :
       {std::pair{guessed, kClient}, {guessed, kSwitch}, {id, kStranger}}) {
    EXPECT_EQ(send(request({used}, from)).answer(), (Answer{used, Status::kUnknown, {}}));
    EXPECT_EQ(send(request({used + 1}, from)).answer().status, Status::kUnknown);
    EXPECT_EQ(only_kind(send(notice(Kind::kKeepAlive, used, 0, from))), Kind::kRefusal);
    send(notice(Kind::kClose, used, 0, from));
  }
  EXPECT_EQ(database.runs, Tags{1});
  EXPECT_EQ(server->connections.count(), 1U);
}

TEST_F(Connecting, OnlySilentConnectionsExpireAndNotBeforeTheirTime) {
  const std::array ids{connect(), connect(), connect()};
  for (std::uint32_t second = 1; second <= 75; ++second) {
    now_ns += 1000 * kMillisecond;
    exchange({notice(Kind::kKeepAlive, ids[0]), batch({{ids[1] + second}})});
    EXPECT_TRUE(second > 60 || server->connections.count() == 3);
  }
  EXPECT_EQ(server->connections.count(), 2U);
  EXPECT_EQ(send(request({ids[2]})).answer().status, Status::kUnknown);
}

TEST_F(Connecting, AStalledServerDoesNotExpireItsClients) {
  connect();
  now_ns += 3'600'000 * kMillisecond;
  for (int step = 0; step < 10; ++step) exchange();
  EXPECT_EQ(server->connections.count(), 1U);
}

TEST_F(Connecting, AWatcherThatFallsFarBehindMustListAgain) {
  std::uint64_t position = 0;
  send(notice(Kind::kClose, connect()));
  const auto events = server->connections.events(position, {}).value();
  ASSERT_EQ(events.size(), 2U);
  EXPECT_TRUE(events[0].opened && !events[1].opened);
  for (int client = 0; client < 8200; ++client) send(notice(Kind::kClose, connect()));
  EXPECT_FALSE(server->connections.events(position, {}));
}

class Durable : public ServerTest {
 protected:
  Durable() {
    database.durable = true;
    restart();
  }

  Replies commit() {
    database.flush();
    return exchange();
  }
};

TEST_F(Durable, ABatchIsReleasedAtOnceButNoResultOrCopyLeavesBeforeItsEpoch) {
  const Asked asked{connect(), {.tag = 1, .result_bytes = 8}};
  const Replies early = send(batch({asked, {asked.id + 1, {}, 3}}));
  EXPECT_EQ(early.released.size(), 1U);
  EXPECT_TRUE(early.answers.empty());
  EXPECT_TRUE(send(request(asked), 1).packets.empty());

  const Replies late = commit();
  EXPECT_EQ(late.answers.size(), 2U);
  EXPECT_TRUE(late.released.empty());
  EXPECT_EQ(database.runs, Tags{1});
}

TEST_F(Durable, AfterACrashEveryAnsweredRequestGetsItsFirstAnswer) {
  const wire::RequestId id = connect();
  exchange({request({id, {1, Outcome::kCommitted, 5000}}),
            request({id + 1, {2, Outcome::kRolledBack, 8}}),
            request({id + 2, {3, Outcome::kConflict}}), request({id + 3, {}, 3})});
  const std::vector<Answer> first = commit().answers;
  ASSERT_EQ(first.size(), 4U);
  for (int crash = 0; crash < 2; ++crash) {
    restart();
    for (const Answer& answer : first) EXPECT_EQ(send(batch({{answer.id}})).answer(), answer);
    commit();
  }
  EXPECT_EQ(database.runs, (Tags{1, 2, 3}));
}

TEST_F(Durable, ARequestThatACrashUndidRunsAgainAndItsPredecessorDoesNot) {
  const wire::RequestId id = connect();
  send(request({id, {1}}));
  commit();
  send(request({id + kWindow, {2}}));
  restart();
  exchange({request({id, {1}}), request({id + kWindow, {2}})});
  EXPECT_EQ(commit().answer().id, id + kWindow);
  EXPECT_EQ(database.runs, (Tags{1, 2, 2}));
}

TEST_F(Durable, AnIdIsNotReusedWhileItsResultIsHeld) {
  options.max_connections = 1;
  restart();
  const wire::RequestId id = connect();
  send(request({id}));
  send(notice(Kind::kClose, id));
  EXPECT_EQ(only_kind(send(notice(Kind::kConnect, {}, 77))), Kind::kRefusal);
  commit();
  EXPECT_EQ(connect().connection, id.connection);
}

TEST_F(Durable, ClosedConnectionsAndThoseOfAnotherWindowLeaveNoReceipts) {
  const std::array ids{connect(), connect()};
  exchange({request({ids[0]}), request({ids[1]})});
  commit();
  send(notice(Kind::kClose, ids[0]));
  EXPECT_EQ(database.receipt_count(), 2U);
  commit();
  options.window = 64;
  restart();
  EXPECT_EQ(send(request({ids[1]})).answer().status, Status::kUnknown);
  EXPECT_EQ(database.receipt_count(), 0U);
}

TEST_F(Durable, AConnectionDoesNotOutliveTheNumberingOfProcedures) {
  const wire::RequestId id = connect();
  commit();
  std::swap(catalog.types[0], catalog.types[1]);
  restart();
  EXPECT_EQ(send(request({id})).answer().status, Status::kUnknown);
  EXPECT_EQ(database.runs, Tags{});
}

TEST_F(Durable, AFailedLogStopsTheWorkerAndAnswersNothing) {
  send(request({connect()}));
  database.log_failed = true;
  EXPECT_FALSE(workers[0]->step(0));
  EXPECT_TRUE(transports[0].sent.empty());
}

}  // namespace
}  // namespace txtriage
