#include <gtest/gtest.h>

#include <set>

#include "tools/cli/native/load_widening.h"
#include "workloads/ledger/calls.h"

namespace txtriage::client {
namespace {

class WideningTest : public testing::Test, Generator, RunObserver {
 protected:
  GeneratedCall next(std::span<std::byte>) override {
    return {.type = ledger::kPost, .argument_bytes = sizeof(ledger::Post)};
  }
  void observe(const Completion&) override {}

  void answer(std::uint32_t asked_bytes, const std::vector<std::byte>& result) {
    const ledger::Balance call{0, asked_bytes};
    const Request request{ledger::kBalance, std::as_bytes(std::span(&call, 1))};
    widening.observe({0, 0, request, Status::kCommitted, result});
  }

  Widening widening{*this, 1, *this, 1};
};

TEST_F(WideningTest, PostsTakeEveryLengthFrom117To1400) {
  std::array<std::byte, Request::kMaxArgumentBytes> arguments{};
  std::set<unsigned> lengths;
  for (int call = 0; call < 30'000; ++call) lengths.insert(widening.next(arguments).argument_bytes);
  EXPECT_EQ(*lengths.begin(), 117U);
  EXPECT_EQ(lengths.size(), 1400U - 116);
}

TEST_F(WideningTest, AResultThatIsCutOrChangedIsCorrupted) {
  std::vector<std::byte> result(sizeof(ledger::Account));
  for (unsigned at = 0; at < 300; ++at) result.push_back(std::byte(at % 251));
  answer(300, result);
  EXPECT_EQ(widening.counts().corrupted, 0U);
  answer(301, result);
  result.back() = {};
  answer(300, result);
  EXPECT_EQ(widening.counts().corrupted, 2U);
  EXPECT_EQ(widening.counts().results, 3U);
}

}  // namespace
}  // namespace txtriage::client
