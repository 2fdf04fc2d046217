// The C++ client against a real server on loopback.

#include <gtest/gtest.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "client-lib/client.h"
#include "client-lib/sockets/seed.h"
#include "workloads/definition.h"  // A program may use it too, so their names must not clash.
#include "workloads/ledger/calls.h"

namespace txtriage {
namespace {

using namespace std::chrono_literals;

Request request_of(const ledger::Post& post) {
  return {.type = ledger::kPost, .arguments = std::as_bytes(std::span(&post, 1))};
}

template <typename Result>
Result result_of(const Answer& answer) {
  Result result{};
  EXPECT_EQ(answer.status, Status::kCommitted);
  if (answer.result.size() == sizeof result)
    std::memcpy(&result, answer.result.data(), sizeof result);
  return result;
}

/// Runs `work` in a forked process, whose failed expectations fail `join`.
pid_t in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(30);
  work();
  std::fflush(stdout);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

void join(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

class SocketClientTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string host = "127";
    for (int part = 0; part < 3; ++part)
      host += "." + std::to_string(1 + client::fresh_seed() % 254);
    const char* argv[] = {NETSILO_PATH, "--workload", R"({"name": "ledger", "accounts": 8})",
                          "--listen",   host.c_str(), "--max-connections",
                          "64",         nullptr};
    ASSERT_EQ(posix_spawn(&server, argv[0], nullptr, nullptr, const_cast<char**>(argv), environ),
              0);
    options = {.host = host, .connect_timeout = 20s, .min_retry = 10ms};
    client.emplace(options);
  }

  void TearDown() override {
    if (server <= 0) return;
    kill(server, SIGKILL);
    waitpid(server, nullptr, 0);
  }

  /// Its deposits differ from any other account's, so another's answer would show.
  void deposit(std::uint32_t account, int count) {
    const auto amount = static_cast<std::int32_t>(account + 1);
    for (int number = 1; number <= count; ++number) {
      const ledger::Post post{account * 1'000'000ULL + number, account, amount};
      EXPECT_EQ(result_of<ledger::Entry>(client->call(request_of(post))).balance, number * amount);
    }
  }

  std::uint64_t posts(std::uint32_t account) {
    const ledger::Balance ask{account, 0};
    const Request request{ledger::kBalance, std::as_bytes(std::span(&ask, 1))};
    return result_of<ledger::Account>(client->call(request)).posts;
  }

  pid_t server = 0;
  ClientOptions options;
  std::optional<Client> client;
};

TEST_F(SocketClientTest, ThreadsShareAClientAndForksBesideThemWork) {
  std::vector<std::jthread> threads;
  for (std::uint32_t account = 0; account < 4; ++account) {
    threads.emplace_back([this, account] { deposit(account, 1000); });
  }
  for (std::uint32_t account = 4; account < 8; ++account) {
    join(in_child([&] { deposit(account, 20); }));
  }
  threads.clear();
  EXPECT_EQ(posts(0), 1000U);
  EXPECT_EQ(posts(7), 20U);
}

TEST_F(SocketClientTest, WhatWasPendingAtAForkIsTheParents) {
  int answers = 0;
  for (std::uint64_t id = 0; id < 100; ++id) {
    client->submit(request_of({id, 0, 1}), [&](const Answer& answer) {
      EXPECT_EQ(result_of<ledger::Entry>(answer).runs, 1U);
      ++answers;
    });
  }
  client->poll();
  join(in_child([&, before = answers] {
    EXPECT_EQ(client->pending(), 0U);
    deposit(1, 20);
    EXPECT_EQ(answers, before);
    client.reset();
  }));
  join(in_child([&] { client.reset(); }));
  client->drain();
  EXPECT_EQ(answers, 100);
  EXPECT_EQ(posts(0), 100U);
  EXPECT_EQ(client->counts().reconnects, 0U);
}

TEST_F(SocketClientTest, ADescriptorFromBeforeAForkTellsOfTheChildsAnswers) {
  pollfd watched{client->fd(), POLLIN, 0};
  join(in_child([&] {
    deposit(1, 1);
    client->submit(request_of({1, 0, 1}), {});
    if (client->poll() == 0) {
      EXPECT_EQ(poll(&watched, 1, 20'000), 1);
    }
    EXPECT_EQ(client->fd(), watched.fd);
  }));
}

TEST_F(SocketClientTest, EachCallEndsAtItsOwnTimeout) {
  client->inject({.loss = 1});
  std::vector<int> order;
  for (const int timeout_ms : {600, 200, 400}) {
    client->submit(request_of({1, 0, 1}), timeout_ms * 1ms,
                   [&order, timeout_ms](const Answer&) { order.push_back(timeout_ms); });
  }
  EXPECT_EQ(client->call(request_of({2, 0, 1}), 800ms).status, Status::kUnknown);
  EXPECT_EQ(order, (std::vector{200, 400, 600}));
  EXPECT_THROW(client->call({}, 0ms), std::invalid_argument);
  EXPECT_THROW(client->call({}, Client::kMaxTimeout + 1ms), std::invalid_argument);
}

TEST_F(SocketClientTest, ACallbackMayThrowOutOfACallAndTheClientGoesOn) {
  client->submit(request_of({1, 0, 1}), 1ms, [](const Answer&) { throw std::domain_error(""); });
  client->inject({.loss = 1});
  EXPECT_THROW(client->call(request_of({2, 0, 1})), std::domain_error);
  client->inject({});
  deposit(1, 50);
  EXPECT_EQ(client->pending(), 0U);
}

TEST_F(SocketClientTest, DrainingWaitsForACallbackOnAnotherThreadAndForWhatItSubmits) {
  std::atomic<int> steps = 0;
  client->submit(request_of({1, 0, 1}), [&](const Answer&) {
    ++steps;
    std::this_thread::sleep_for(200ms);
    client->submit(request_of({2, 0, 1}), [&](const Answer&) {
      client->drain();
      ++steps;
    });
  });
  const std::jthread other([&] {
    while (steps == 0) client->poll(1ms);
  });
  while (steps == 0) std::this_thread::sleep_for(1ms);
  join(in_child([&] { client->drain(); }));
  client->drain();
  EXPECT_EQ(steps, 2);
}

TEST_F(SocketClientTest, AFullServerHasAnErrorOfItsOwn) {
  options.connections = 64;
  options.connect_timeout = 1s;
  EXPECT_THROW(Client{options}, ServerFullError);
}

TEST(AnswerTest, OnlyABadCallWithAResultHasAFailure) {
  const std::vector<std::byte> reason{std::byte{2}, std::byte{'o'}, std::byte{'k'}};
  const Answer failed{Status::kBadCall, reason};
  ASSERT_TRUE(failed.failure());
  EXPECT_EQ(failed.failure()->cause, wire::Failure::kReplyTooLong);
  EXPECT_EQ(failed.failure()->text, "ok");
  EXPECT_FALSE((Answer{Status::kBadCall, {}}.failure()));
  EXPECT_FALSE((Answer{Status::kRolledBack, reason}.failure()));
}

}  // namespace
}  // namespace txtriage
