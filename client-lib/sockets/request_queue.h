// A user's calls, from submission until their outcomes are taken.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <thread>

#include "client-lib/client.h"
#include "client-lib/core/router.h"

namespace txtriage::client {

struct Inbox;
class TlsPasses;

/// It is spliced from list to list and then used again, so a steady load allocates nothing.
struct Call {
  // Its submitter's.
  std::uint64_t tag = 0;
  Client::Callback done;

  Status status = Status::kUnknown;
  std::vector<std::byte> bytes;  ///< The arguments, and once it has ended, the result.

  // The queue's.
  Request request;
  Inbox* inbox = nullptr;  ///< None if nobody wants the outcome any more.
  std::uint64_t deadline_ns = 0;
  bool own_timeout = false;
  unsigned refusals = 0;  ///< By servers that it does not belong to.
  std::uint32_t server = 0;
  std::uint32_t connection = 0;
  unsigned lane = 0;
  std::list<Call>::iterator place;
};

/// Where calls go when they have ended.
struct Inbox {
  std::list<Call> ended;
  std::size_t running = 0;                    ///< Its calls that have not.
  std::uint64_t forks = 0;                    ///< Tells the process whose calls these are.
  std::vector<std::thread::id> busy_threads;  ///< Those that are running its callbacks.
};

class RequestQueue final : public SessionListener {
 public:
  /// As in ClientOptions. A call that finds more waiting gets a timeout for each `max_waiting`.
  RequestQueue(std::uint64_t timeout_ns, std::size_t max_waiting)
      : timeout_ns_(timeout_ns), max_waiting_(max_waiting) {}

  /// Unsent calls then have, as their result, why their server's handshake was refused.
  void set_passes(std::shared_ptr<const TlsPasses> passes) { passes_ = std::move(passes); }

  /// Copies a request. A timeout of its own covers both waiting and retrying.
  Call& push(const Request& request, Inbox& inbox, std::optional<std::uint64_t> timeout_ns,
             std::uint64_t now_ns);

  /// Ends the calls that are past their deadline, and moves waiting ones into free lanes.
  void dispatch(Router& router, std::uint64_t now_ns);

  /// When `dispatch` must next look at deadlines.
  std::uint64_t next_deadline_ns() const { return next_deadline_ns_; }

  /// Shows `visit` the call that ended first, and removes it. Returns false if none has ended.
  bool take(Inbox& inbox, const auto& visit) {
    disown_inherited(inbox);
    if (inbox.ended.empty()) return false;
    visit(inbox.ended.front());
    recycle(inbox.ended, inbox.ended.front());
    return true;
  }

  /// Its calls that have not been taken, and one for each thread that is running its callbacks,
  /// unless this is such a thread.
  std::size_t pending(Inbox& inbox);

  /// But for those of a server that is down, which must not hold up the others' calls.
  std::size_t waiting() const;
  bool idle();

  /// Lets go of the inbox. Its calls that have not been sent never will be.
  void forget(Inbox& inbox);

  /// Ends the calls that have not been sent.
  void end_waiting(Status status);

  /// In a forked child: all calls so far are the parent's, and none of them ends here.
  void leave_to_parent();

  /// Whether a handshake, or the names that follow one, have come since this was last asked.
  bool take_opened() { return std::exchange(opened_, false); }

 private:
  /// The calls that wait for one server.
  struct Line {
    std::list<Call> calls;
    std::uint32_t connection = 0;
    bool down = false;
  };

  void on_completion(const Completion& completion, std::uint64_t now_ns) override;
  void on_open(std::uint32_t) override { opened_ = true; }
  void on_names() override { opened_ = true; }
  void on_new_edition() override { end_waiting(Status::kNotSent); }
  void for_each_waiting_list(const auto& visit);
  void sort_into_lines(Router& router, std::uint64_t now_ns);
  void line_up(std::list<Call>& from, std::uint32_t server, Router& router);
  void serve(std::list<Call>& calls, std::uint32_t server, Router& router, std::uint64_t now_ns);
  static bool find_room(const Session& session, std::uint32_t& connection);
  void expire(Router& router, std::uint64_t now_ns);
  void end(std::list<Call>& from, Call& call, Status status, wire::Bytes result = {});
  void end_unsent(std::list<Call>& from, Call& call, std::uint32_t server);
  std::uint32_t server_of(const std::list<Call>& calls) const;
  std::string why_shut_out(const Remote& remote) const;
  bool shut_out(const Remote& remote, std::uint64_t now_ns) const;
  void recycle(std::list<Call>& from, Call& call);
  void disown_inherited(Inbox& inbox);

  std::uint64_t timeout_ns_;
  std::size_t max_waiting_;
  std::list<Call> waiting_;  ///< With a roster, only until they are routed.
  std::deque<Line> lines_{1};
  std::list<Call> refused_;                  ///< Unrun, and not yet routed again.
  std::list<Call> astray_;                   ///< They wait for the next roster.
  const Router* router_ = nullptr;           ///< That of the calls in flight.
  std::shared_ptr<const TlsPasses> passes_;  ///< Null unless it seals.
  std::uint64_t rosters_ = 0;
  std::list<Call> in_flight_;
  std::list<Call> spare_;
  std::list<Call> inherited_;  ///< Kept, since destroying a callback runs the user's code.
  std::uint64_t next_deadline_ns_ = UINT64_MAX;
  std::uint64_t forks_ = 0;
  bool opened_ = false;
};

}  // namespace txtriage::client
