// A user's requests, from submission until their callbacks have run.
#pragma once

#include <deque>
#include <unordered_map>

#include "client-lib/client.h"
#include "client-lib/core/session.h"

namespace txtriage::client {

/// Callbacks run only in `run_callbacks`, outside the session, so they may throw or submit.
class RequestQueue final : public SessionListener {
 public:
  void push(const Request& request, Client::Callback done, std::uint64_t deadline_ns);

  /// Moves waiting requests into free slots, and ends those past their deadline.
  void dispatch(Session& session, std::uint64_t now_ns);

  std::size_t run_callbacks();

  std::size_t waiting() const { return waiting_.size(); }
  std::size_t ended() const { return ended_.size(); }
  std::size_t pending() const { return waiting_.size() + in_flight_.size() + ended_.size(); }

 private:
  struct Waiting {
    Request request;
    std::vector<std::byte> arguments;
    Client::Callback done;
    std::uint64_t deadline_ns;
  };

  struct Ended {
    Client::Callback done;
    Answer answer;
  };

  void on_completion(const Completion& completion, std::uint64_t now_ns) override;
  void on_open(std::uint32_t) override {}
  bool find_room(const Session& session);

  std::deque<Waiting> waiting_;
  std::unordered_map<std::uint64_t, Client::Callback> in_flight_;
  std::deque<Ended> ended_;
  std::uint64_t next_tag_ = 0;
  std::uint32_t connection_ = 0;
};

}  // namespace txtriage::client
