// Procedures that fail through a fault of their own.
#include <gtest/gtest.h>

#include "netsilo/database/reason.h"
#include "netsilo/engine/tests/rig.h"

namespace txtriage::engine {
namespace {

class FailureTest : public testing::Test {
 protected:
  RigOptions options() {
    RigOptions logged;
    logged.database.on_notice = [this](const std::string& line) { lines_.push_back(line); };
    return logged;
  }

  /// Of a bad call that writes first, and must change nothing.
  std::string reason_of(const std::function<void(Transaction&, Reply&)>& misdeed) {
    const Execution execution = rig_.execute(0, [&](Transaction& transaction, Reply& reply) {
      set(transaction, rig_.dense, 10, 1);
      misdeed(transaction, reply);
      return Outcome::kCommitted;
    });
    EXPECT_EQ(execution.outcome, Outcome::kBadCall);
    EXPECT_EQ(rig_.values(rig_.dense)[10], 10U);
    return {reinterpret_cast<const char*>(rig_.result.data()), execution.result_bytes};
  }

  std::string reason_of_throwing(const std::string& text) {
    return reason_of([&](Transaction&, Reply&) { throw std::runtime_error(text); });
  }

  std::vector<std::string> lines_;
  Rig rig_{options()};
};

TEST_F(FailureTest, EachFaultOfAProcedureHasItsReason) {
  EXPECT_EQ(reason_of_throwing("bug"), "\1Procedure `now` threw: bug");
  EXPECT_EQ(reason_of([](Transaction&, Reply&) { throw 7; }),
            "\1Procedure `now` threw: something that is not a std::exception");
  EXPECT_EQ(reason_of([](Transaction&, Reply& reply) { reply.add(std::array<char, 65>{}); }),
            "\2Procedure `now` replied with more than its result_bytes of 64.");
  EXPECT_TRUE(reason_of([&](Transaction& it, Reply&) {
                it.update(rig_.constant, 10);
              }).starts_with("\1Procedure `now` wrote to a constant table"));
}

TEST_F(FailureTest, ACallThatItsProcedureRefusesHasNoReasonEvenAfterAFailure) {
  reason_of_throwing("bug");
  EXPECT_EQ(rig_.execute(0, [](Transaction&, Reply&) { return Outcome::kBadCall; }).result_bytes,
            0U);
  EXPECT_EQ(lines_.size(), 1U);
}

TEST_F(FailureTest, AnExceptionOverAStateThatNeverExistedIsOnlyAConflict) {
  const Execution execution = rig_.execute(0, [&](Transaction& transaction, Reply&) -> Outcome {
    transaction.get(rig_.dense, 10);
    rig_.run(1, [&](Transaction& other) { set(other, rig_.dense, 10, 1); });
    throw std::logic_error("impossible");
  });
  EXPECT_EQ(execution.outcome, Outcome::kConflict);
  EXPECT_EQ(execution.result_bytes, 0U);
  EXPECT_TRUE(lines_.empty());
}

TEST_F(FailureTest, AReasonIsOneShortLineOfUtf8AndTheLogHasMore) {
  std::string euros;
  for (int count = 0; count < 100; ++count) euros += "€";
  EXPECT_EQ(reason_of_throwing(euros), "\1Procedure `now` threw: " + euros.substr(0, 90));
  EXPECT_EQ(lines_.at(0), "Procedure `now` threw: " + euros);
  // A newline, an escape, Latin-1, an overlong form, a surrogate, and a character that is cut.
  EXPECT_EQ(reason_of_throwing("\n\x1b|\xe9|\xc0\xaf|\xed\xa0\x80|😀\xe2\x82"),
            "\1Procedure `now` threw:   | |  |   |😀  ");
}

TEST(FailureLogTest, RepeatsAreCountedAndLeaveOtherFailuresTheirLines) {
  std::vector<std::string> lines;
  FailureLog log([&](const std::string& line) { lines.push_back(line); });
  const FailureLog::Clock::time_point start;
  for (int count = 0; count < 1000; ++count) log.note("a", wire::Failure::kThrew, "threw", start);
  log.note("b", wire::Failure::kThrew, "threw", start);
  log.note("a", wire::Failure::kReplyTooLong, "rambled", start);
  log.note("a", wire::Failure::kThrew, "threw", start + FailureLog::kInterval);
  EXPECT_EQ(lines, (std::vector<std::string>{
                       "Procedure `a` threw", "Procedure `b` threw", "Procedure `a` rambled",
                       "Procedure `a` threw (and 999 more since its last line)"}));
}

TEST(IndexFailureTest, AKeyFunctionThatThrowsFailsItsCall) {
  Schema schema;
  const auto rows = schema.table<Key>({.name = "rows"});
  schema.index(rows, "broken", [](Key, const Key&) -> Key { throw std::logic_error("no key"); });
  schema.procedure<char>({.name = "add"}, [&](Transaction& transaction, const char&, Reply&) {
    transaction.insert(rows, 1);
    return Outcome::kCommitted;
  });
  Engine engine(schema, {}, RigOptions().database);
  const std::unique_ptr<Executor> executor = engine.executor(0);
  std::array<std::byte, kMaxReasonBytes> result{};
  const Call call{0, Bytes(result).first(1)};
  executor->begin_batch({&call, 1});
  EXPECT_EQ(executor->run(call, result).outcome, Outcome::kBadCall);
  executor->end_batch();
  EXPECT_EQ(result[0], std::byte{1});
}

}  // namespace
}  // namespace txtriage::engine
