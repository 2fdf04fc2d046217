// One client must not stop the others.
#include "netsilo/tests/server_fixture.h"

namespace txtriage {
namespace {

/// Calls with the tag kSlow take 10 ms, and the rest no time.
class Fairness : public ServerTest {
 protected:
  static constexpr std::uint8_t kSlow = 200;

  Fairness() {
    options.max_connections = 80;
    restart();
    database.on_run = [this] { now_ns += database.runs.back() == kSlow ? 10 * kMillisecond : 0; };
  }

  /// Fills the windows of new connections, with plain requests.
  void flood(unsigned connections) {
    std::vector<wire::RequestId> ids(connections);
    for (wire::RequestId& id : ids) id = connect();
    for (const wire::RequestId& id : ids) {
      for (std::uint32_t lane = 0; lane < kWindow; ++lane) {
        transports[0].inbox.push_back(request({id + lane, {.tag = kSlow}}));
      }
    }
  }

  /// Steps until a datagram for kStranger leaves, and returns it.
  Buffer ask(const Packet& packet) {
    FakeTransport& transport = transports[0];
    transport.inbox.push_back(packet);
    for (int step = 0; step < 1000; ++step) {
      workers[0]->step(0);
      for (const Packet& sent : std::exchange(transport.sent, {})) {
        if (sent.peer.address == kStranger) return sent.bytes;
      }
    }
    return {};
  }

  std::vector<Answer> run_until_idle() {
    for (int step = 0; step < 1000; ++step) workers[0]->step(0);
    return Replies(std::exchange(transports[0].sent, {})).answers;
  }
};

TEST_F(Fairness, ANewClientIsServedAtOnceBesideTwentySecondsOfWork) {
  flood(64);
  const std::uint64_t began_ns = now_ns;
  const auto accept = wire::parse_accept(ask(notice(Kind::kConnect, {}, 99, kStranger))).value();
  wire::RequestId id{accept.header.connection, accept.header.connect_token,
                     accept.header.first_sequence};
  for (int call = 0; call < 3; ++call, id = id + kWindow) {
    const Buffer answer = ask(request({id}, kStranger));
    EXPECT_EQ(wire::parse_result(answer).value().status, Status::kCommitted);
  }
  EXPECT_LT(now_ns - began_ns, 500 * kMillisecond);
}

TEST_F(Fairness, NoSlowCallStartsAfterTheLongestWaitAndEachIsAnsweredOnce) {
  flood(8);
  const std::uint64_t began_ns = now_ns;
  const std::vector<Answer> answers = run_until_idle();
  EXPECT_EQ(answers.size(), 8 * kWindow);
  EXPECT_EQ(std::ranges::count(answers, Status::kCommitted, &Answer::status), database.runs.size());
  EXPECT_EQ(counted().transactions.get(), database.runs.size());
  EXPECT_GE(now_ns - began_ns, 250 * kMillisecond);
  // The fake transport gives no ages, so the wait counts from when the flood was read.
  EXPECT_LE(now_ns - began_ns, 450 * kMillisecond);
}

TEST_F(Fairness, BusyConnectionsTakeTurns) {
  options.max_wait_ms = 2000;
  restart();
  flood(4);
  const std::vector<Answer> answers = run_until_idle();
  std::map<std::uint16_t, int> served;
  for (const Answer& answer : std::span(answers).first(3 * kWindow)) ++served[answer.id.connection];
  ASSERT_EQ(served.size(), 4U);
  for (const auto& [connection, calls] : served) EXPECT_GE(calls, 12);
}

TEST_F(Fairness, ACallThatOnlyWaitedOutOneLongCallIsRun) {
  const wire::RequestId slow = connect();
  Packet quick = request({connect()});
  quick.age_ns = 1900 * kMillisecond;
  database.on_run = [this] { now_ns += database.runs.back() == kSlow ? 2000 * kMillisecond : 0; };
  send(request({slow, {.tag = kSlow}}));
  EXPECT_EQ(send(quick).answer().status, Status::kCommitted);
}

TEST_F(Fairness, RoundsAreFullAgainOnceCallsAreQuick) {
  flood(1);
  run_until_idle();
  for (int round = 0; round < 8; ++round) send(request({connect()}));
  database.prefetched.clear();
  send(batch(entries(32, {0})));
  EXPECT_EQ(database.prefetched, std::vector<std::size_t>{32});
}

/// An engine on the server library, which runs the whole of each round that it is given.
class WholeRounds : public testing::Test {
 protected:
  static constexpr std::uint8_t kQuick = 0, kSlow = 1;

  void add(std::uint16_t connection, std::uint8_t type, std::size_t count,
           std::uint32_t connect_token = 1) {
    const Ticket ticket{.id = {connection, connect_token, 0}, .peer = {}, .arrived_ns = now_ns};
    scheduler.add(std::vector(count, Job{ticket, {}, type}), now_ns);
  }

  /// The worker has just found out that its calls are slow.
  void flood(std::uint16_t connections = 64) {
    scheduler.round_took(64 * slow_ns, std::vector<Job>(64));
    for (std::uint16_t connection = 0; connection < connections; ++connection)
      add(connection, kSlow, 32);
  }

  std::vector<Job> run_round() {
    Round round;
    scheduler.fill(round, now_ns);
    const std::uint64_t ns =
        commit_ns + std::ranges::count(round.jobs, kSlow, &Job::type) * slow_ns;
    now_ns += ns;
    scheduler.round_took(ns, round.jobs);
    return round.jobs;
  }

  bool next_round_has_quick_job() {
    return std::ranges::count(run_round(), kQuick, &Job::type) > 0;
  }

  std::uint64_t now_ns = 10'000 * kMillisecond;
  std::uint64_t slow_ns = 10 * kMillisecond;
  std::uint64_t commit_ns = 1000;
  Scheduler scheduler{ServerOptions{}};
};

TEST_F(WholeRounds, ANewConnectionGoesAheadOfThoseThatHaveYetToRun) {
  flood();
  run_round();
  add(70, kQuick, 1);
  EXPECT_TRUE(next_round_has_quick_job());
}

TEST_F(WholeRounds, QuickJobsDoNotMakeTheSlowOnesRoundsLong) {
  flood(2);
  for (int round = 0; round < 6; ++round) run_round();
  for (std::uint16_t connection = 70; connection < 74; ++connection) add(connection, kQuick, 32);
  while (scheduler.has_jobs()) EXPECT_LE(std::ranges::count(run_round(), kSlow, &Job::type), 3);
}

TEST_F(WholeRounds, AConnectionDoesNotPayForTheLastOneOfItsId) {
  slow_ns = 2000 * kMillisecond;
  add(70, kSlow, 1);
  run_round();
  slow_ns = 10 * kMillisecond;
  flood();
  add(70, kQuick, 1, 2);
  EXPECT_TRUE(next_round_has_quick_job());
}

TEST_F(WholeRounds, OnesThatEachEndInALongCommitGrowBackToFull) {
  commit_ns = 20 * kMillisecond;
  std::vector<Job> ran(64);
  for (std::uint16_t connection = 0; Job& job : ran) job.ticket.id.connection = connection++;
  for (int round = 0; round < 200; ++round) {
    for (const Job& job : ran) add(job.ticket.id.connection, kQuick, 1);
    ran = run_round();
  }
  run_round();
  EXPECT_FALSE(scheduler.in_charge(0));
}

/// One connection holds more than the whole budget.
class HeldResults : public ServerTest {
 protected:
  HeldResults() {
    options.long_result_budget_bytes = 100'000;
    restart();
    held = entries(4, {60'000});
    send(bundle(held));
    other = connect();
  }

  Status status_of(const Asked& asked) { return send(request(asked)).answer().status; }
  std::size_t held_bytes() { return server->connections.long_result_bytes(); }

  std::vector<Asked> held;
  wire::RequestId other;
};

TEST_F(HeldResults, AnotherConnectionStillHasItsShare) {
  EXPECT_EQ(status_of({other, {.result_bytes = 60'000}}), Status::kCommitted);
  EXPECT_EQ(status_of({other + 1, {.result_bytes = 60'000}}), Status::kOverloaded);
  EXPECT_EQ(status_of({held[0].id + 4, {}}), Status::kOverloaded);
}

TEST_F(HeldResults, AQuietConnectionsAreDroppedForRoomAndNeverRunAgain) {
  now_ns += 5000 * kMillisecond;
  EXPECT_EQ(status_of({other, {}}), Status::kCommitted);
  EXPECT_EQ(held_bytes(), 0U);
  EXPECT_EQ(status_of(held[1]), Status::kUnknown);
  EXPECT_EQ(database.runs.size(), 5U);
  EXPECT_EQ(status_of({held[1].id + kWindow, {}}), Status::kCommitted);
}

TEST_F(HeldResults, OneThatIsStillAskedForIsKept) {
  for (int second = 0; second < 31; ++second, now_ns += 1000 * kMillisecond) {
    EXPECT_EQ(send(request(held[1])).answer().bytes.size(), 60'000U);
    status_of({other + second * kWindow, {}});
  }
  EXPECT_EQ(held_bytes(), 60'000U);
}

TEST_F(HeldResults, OneThatWaitedForTheLogWhenItsConnectionClosedIsFreed) {
  database.durable = true;
  restart();
  const wire::RequestId id = connect();
  send(request({id, {.result_bytes = 60'000}}));
  send(notice(Kind::kClose, id));
  EXPECT_EQ(held_bytes(), 60'000U);
  database.flush();
  exchange();
  EXPECT_EQ(held_bytes(), 0U);
}

}  // namespace
}  // namespace txtriage
