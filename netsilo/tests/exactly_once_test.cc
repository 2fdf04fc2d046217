#include <barrier>
#include <thread>

#include "netsilo/tests/server_fixture.h"

namespace txtriage {
namespace {

using ExactlyOnce = ServerTest;

TEST_F(ExactlyOnce, CopiesGetTheFirstAnswerByAnyWayAndWorker) {
  const Asked asked{connect(), {.tag = 5, .result_bytes = 100}};
  const Answer first = send(request(asked)).answer();
  EXPECT_EQ(first, (Answer{asked.id, Status::kCommitted, Buffer(100, std::byte{5})}));
  EXPECT_EQ(send(request(asked), 1).answer(), first);
  EXPECT_EQ(send(batch({asked})).answer(), first);
  EXPECT_EQ(database.runs, Tags{5});
}

TEST_F(ExactlyOnce, CopiesInOneRoundRunOnce) {
  const Asked asked{connect(), {.tag = 5}};
  EXPECT_EQ(exchange({request(asked), batch({asked, asked})}).answers.size(), 1U);
  EXPECT_EQ(database.runs, Tags{5});
}

TEST_F(ExactlyOnce, WithoutDeduplicationACopyRunsAgain) {
  options.faults.skip_deduplication = true;
  restart();
  const Asked asked{connect(), {.tag = 5, .result_bytes = 500}};
  EXPECT_NE(send(request(asked)).answer(), send(request(asked)).answer());
  EXPECT_EQ(database.runs, (Tags{5, 5}));
}

TEST_F(ExactlyOnce, AWithheldResultSurvivesTenWindowsOfLaterRequests) {
  const Asked withheld{connect(), {.tag = 1, .result_bytes = 28'000}};
  const Answer first = send(request(withheld)).answer();
  for (std::uint32_t later = 1; later <= 11 * kWindow; ++later) {
    if (later % kWindow != 0) send(request({withheld.id + later, {.tag = 2}}));
  }
  const Replies retried = send(request(withheld));
  EXPECT_EQ(retried.packets.size(), 20U);
  EXPECT_EQ(retried.answer(), first);
  EXPECT_EQ(std::ranges::count(database.runs, 1), 1);
}

TEST_F(ExactlyOnce, AnAcknowledgedOrAbandonedRequestIsDropped) {
  const wire::RequestId first = connect();
  send(request({first, {.tag = 1}}));
  send(request({first + 2 * kWindow, {.tag = 3}}));
  EXPECT_TRUE(exchange({request({first}), request({first + kWindow})}).packets.empty());
  EXPECT_EQ(database.runs, (Tags{1, 3}));
  EXPECT_EQ(counted().stale.get(), 2U);
}

TEST_F(ExactlyOnce, OnlyARequestWithItsTokenMayJumpFarAhead) {
  const Asked far{connect() + 4 * kWindow, {.tag = 1}};
  EXPECT_TRUE(send(batch({far})).answers.empty());
  EXPECT_TRUE(send(request({far.id + wire::kMaxRequestAdvance})).answers.empty());
  EXPECT_EQ(send(request(far)).answer().status, Status::kCommitted);
}

TEST_F(ExactlyOnce, SequenceNumbersWrapWithoutRevivingOldRequests) {
  options.faults.first_sequence = 0U - 2 * kWindow;
  restart();
  const wire::RequestId first = connect();
  for (std::uint8_t turn = 0; turn < 4; ++turn) {
    send(batch({{first + turn * kWindow, {.tag = turn}}}));
    for (unsigned old = 0; old <= turn; ++old) send(request({first + old * kWindow, {.tag = 9}}));
  }
  EXPECT_EQ(database.runs, (Tags{0, 1, 2, 3}));
}

TEST_F(ExactlyOnce, ReplaysRunNothingAfterTheIdIsReused) {
  options.max_connections = 1;
  restart();
  for (int owner = 0; owner < 200; ++owner) {
    const wire::RequestId old = connect();
    send(request({old, {.tag = 1}}));
    send(notice(Kind::kClose, old));
    const wire::RequestId reused = connect();
    ASSERT_EQ(reused.connection, old.connection);
    ASSERT_GT(reused.sequence - old.sequence, wire::kMaxRequestAdvance);
    ASSERT_LT(reused.sequence - old.sequence, 1U << 30);
    EXPECT_TRUE(send(batch({{old}, {old + 1}, {old + kWindow}})).answers.empty());
    EXPECT_EQ(send(request({old})).answer().status, Status::kUnknown);
    send(notice(Kind::kClose, reused));
  }
  EXPECT_EQ(database.runs, Tags(200, 1));
}

TEST_F(ExactlyOnce, ReplaysRunNothingAfterARestartWithoutALog) {
  options.max_connections = 1;
  restart();
  const Asked old{connect(), {.tag = 1}};
  send(request(old));
  restart();
  EXPECT_EQ(send(request(old)).answer().status, Status::kUnknown);
  ASSERT_EQ(connect().connection, old.id.connection);
  EXPECT_TRUE(send(batch({old})).answers.empty());
  EXPECT_EQ(send(request(old)).answer().status, Status::kUnknown);
  EXPECT_EQ(database.runs, Tags{1});
}

TEST_F(ExactlyOnce, ACopyAfterEachKindOfAbortGetsTheSameStatus) {
  wire::RequestId id = connect();
  for (const auto& [outcome, status] : {std::pair{Outcome::kRolledBack, Status::kRolledBack},
                                        {Outcome::kConflict, Status::kConflict},
                                        {Outcome::kBadCall, Status::kBadCall},
                                        {Outcome::kOutOfResources, Status::kOutOfResources}}) {
    id = id + 1;
    EXPECT_EQ(send(request({id, {1, outcome}})).answer().status, status);
    // This copy would commit, if it ran.
    EXPECT_EQ(send(batch({{id, {2}}}), 1).answer().status, status);
  }
  EXPECT_EQ(database.runs, Tags(4, 1));
}

TEST_F(ExactlyOnce, ACopyOfARefusedCallDoesNotRun) {
  const wire::RequestId id = connect();
  for (const std::uint8_t type : {2, 3}) {
    EXPECT_EQ(send(request({id + type, {}, type})).answer().status, Status::kBadCall);
    EXPECT_EQ(send(request({id + type})).answer().status, Status::kBadCall);
  }
  EXPECT_EQ(database.runs, Tags{});
}

TEST_F(ExactlyOnce, TheSameRequestsAtTwoWorkersAtOnceRunOnce) {
  constexpr std::uint32_t kRounds = 300;
  const wire::RequestId first = connect();
  std::barrier together(2);
  std::array<std::map<std::uint32_t, Buffer>, 2> answers;
  const auto race = [&](unsigned worker) {
    for (std::uint32_t round = 0; round < kRounds; ++round) {
      std::vector<Asked> entries;
      for (std::uint32_t slot = 0; slot < kWindow; ++slot) {
        const std::uint16_t bytes = slot % 8 == 0 ? 300 : 8;
        entries.push_back({first + (round * kWindow + slot), {.result_bytes = bytes}});
      }
      const Packet packet = batch(entries);
      together.arrive_and_wait();
      for (const Answer& answer : exchange({packet, packet}, worker).answers) {
        answers[worker][answer.id.sequence] = answer.bytes;
      }
    }
  };
  std::thread other(race, 1);
  race(0);
  other.join();

  EXPECT_EQ(database.runs.size(), kRounds * kWindow);
  for (const auto& [sequence, bytes] : answers[1]) {
    EXPECT_EQ(answers[0].try_emplace(sequence, bytes).first->second, bytes);
  }
  EXPECT_EQ(answers[0].size(), kRounds * kWindow);
}

class Staging : public ServerTest {
 protected:
  void write_ring(unsigned slot, const Asked& asked) {
    std::ranges::copy(request(asked).bytes,
                      &transports[0].ring_memory[slot * wire::kRingSlotBytes]);
  }
};

TEST_F(Staging, AStagedEntryRunsOnceOnTheRingsArguments) {
  const wire::RequestId id = connect();
  write_ring(3, {id, {.tag = 8}});
  EXPECT_EQ(send(batch({{id}}, 1, 3)).answer(), send(batch({{id}}, 2, 3)).answer());
  EXPECT_EQ(database.runs, Tags{8});
}

TEST_F(Staging, ALostLappedTornOrMissingSlotRunsNothingAndTheRetryDoes) {
  const wire::RequestId id = connect();
  wire::RequestId other = connect();
  other.sequence = id.sequence;
  write_ring(1, {id + kWindow, {.tag = 1}});
  write_ring(2, {other, {.tag = 2}});
  write_ring(3, {id, {.tag = 3}});
  transports[0].ring_memory[3 * wire::kRingSlotBytes + 28] = std::byte{4};
  for (const std::uint32_t slot : {0U, 1U, 2U, 3U, 4U, UINT32_MAX}) {
    const Replies replies = send(batch({{id}}, 1, slot));
    EXPECT_TRUE(replies.answers.empty());
    EXPECT_EQ(replies.released.size(), 1U);
  }
  EXPECT_EQ(counted().bad_staged.get(), 6U);
  send(request({id, {.tag = 5}}));
  EXPECT_EQ(database.runs, Tags{5});
}

}  // namespace
}  // namespace txtriage
