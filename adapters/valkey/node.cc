#include "adapters/valkey/node.h"

#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "plumbing/command_line.h"
#include "plumbing/password_file.h"

namespace txtriage::valkey {
namespace {

/// Well below the silence after which the other adapters take this one for dead.
constexpr timeval kPatience{0, 500'000};

}  // namespace

Endpoint Endpoint::parse(const std::string& text) {
  if (text.find('/') != std::string::npos && text.size() < sizeof(sockaddr_un::sun_path)) {
    return {text};
  }
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos) {
    throw std::invalid_argument("'" + text +
                                "' is neither HOST:PORT nor a socket's path, which has a / and at "
                                "most 107 bytes");
  }
  return {text.substr(0, colon),
          static_cast<int>(parse_number("valkey's port", text.substr(colon + 1), 1, 65535))};
}

std::vector<std::string> greeting(const std::string& credentials_path) {
  if (credentials_path.empty()) return {"PING"};
  std::vector<std::string> words;
  try {
    words = read_password_file(credentials_path);
  } catch (const std::invalid_argument& error) {
    throw NodeRefuses(error.what());
  }
  std::erase(words, "");
  words.insert(words.begin(), "AUTH");
  if (words.size() == 2 || words.size() == 3) return words;
  throw NodeRefuses(credentials_path + " must hold a password, or a user and below it a password");
}

Conversation::Conversation(const Endpoint& endpoint, const std::string& credentials_path)
    : endpoint_(endpoint) {
  const std::vector<std::string> words = greeting(credentials_path);
  const char* const host = endpoint.host.c_str();
  context_.reset(endpoint.port == 0 ? redisConnectUnixWithTimeout(host, kPatience)
                                    : redisConnectWithTimeout(host, endpoint.port, kPatience));
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0 || redisSetTimeout(context_.get(), kPatience) != REDIS_OK) fail();
  context_->reader->maxbuf = 0;
  ask({words.begin(), words.end()});
}

Answer Conversation::ask(const Words& words) {
  std::vector<const char*> starts;
  std::vector<std::size_t> lengths;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    lengths.push_back(word.size());
  }
  Answer answer(static_cast<redisReply*>(redisCommandArgv(
      context_.get(), static_cast<int>(words.size()), starts.data(), lengths.data())));
  if (!answer) fail();
  if (answer->type != REDIS_REPLY_ERROR) return answer;

  const std::string error(text_of(answer.get()));
  const std::string problem = endpoint_.text() + " answers " + std::string(words[0]) + " with ";
  const auto says = [&](std::string_view start) { return error.starts_with(start); };
  // A node that has no AUTH would quote the password.
  if (says("ERR unknown")) throw NodeRefuses(problem + "\"unknown command\"");
  if (std::ranges::any_of(Words{"NOAUTH", "WRONGPASS", "NOPERM", "ERR AUTH"}, says)) {
    throw NodeRefuses(problem + '"' + error + "\": see --valkey-credentials");
  }
  throw NodeDown(problem + '"' + error + '"');
}

bool Conversation::is_clustered() {
  const Answer hello = ask({"HELLO", "2"});
  return std::ranges::any_of(items_of(hello.get()),
                             [](const redisReply* item) { return text_of(item) == "cluster"; });
}

std::vector<Answer> Conversation::take_messages() {
  if (redisBufferRead(context_.get()) != REDIS_OK) fail();
  for (std::vector<Answer> messages;;) {
    void* message = nullptr;
    if (redisGetReplyFromReader(context_.get(), &message) != REDIS_OK) fail();
    if (message == nullptr) return messages;
    messages.emplace_back(static_cast<redisReply*>(message));
  }
}

void Conversation::fail() const {
  const bool timed_out = context_->err == REDIS_ERR_IO && errno == EAGAIN;
  throw NodeDown("no answer from " + endpoint_.text() + ": " +
                 (timed_out ? "it is silent" : context_->errstr));
}

void log_line(const std::string& line) {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, sizeof "2000-01-01T00:00:00Z"> time{};
  std::strftime(time.data(), time.size(), "%FT%TZ", gmtime_r(&now, &utc));
  std::fprintf(stderr, "%s txtriage-valkey: %s\n", time.data(), line.c_str());
}

}  // namespace txtriage::valkey
