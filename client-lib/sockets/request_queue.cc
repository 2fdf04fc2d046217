#include "client-lib/sockets/request_queue.h"

#include "client-lib/sockets/tls_passes.h"

namespace txtriage::client {

Call& RequestQueue::push(const Request& request, Inbox& inbox,
                         std::optional<std::uint64_t> timeout_ns, std::uint64_t now_ns) {
  disown_inherited(inbox);
  if (spare_.empty()) spare_.emplace_front();
  Call& call = spare_.front();
  call.place = spare_.begin();
  call.bytes.assign(request.arguments.begin(), request.arguments.end());
  call.request = request;
  call.request.arguments = call.bytes;
  call.inbox = &inbox;
  call.refusals = 0;
  call.own_timeout = timeout_ns.has_value();
  call.deadline_ns = now_ns + timeout_ns.value_or(timeout_ns_ * (1 + waiting() / max_waiting_));
  next_deadline_ns_ = std::min(next_deadline_ns_, call.deadline_ns);
  waiting_.splice(waiting_.end(), spare_, call.place);
  ++inbox.running;
  return call;
}

void RequestQueue::for_each_waiting_list(const auto& visit) {
  for (std::list<Call>* calls : {&waiting_, &refused_, &astray_}) visit(*calls);
  for (Line& line : lines_) visit(line.calls);
}

std::size_t RequestQueue::waiting() const {
  std::size_t count = waiting_.size() + refused_.size() + astray_.size();
  for (const Line& line : lines_) count += line.down ? 0 : line.calls.size();
  return count;
}

bool RequestQueue::idle() {
  bool idle = in_flight_.empty();
  for_each_waiting_list([&](const std::list<Call>& calls) { idle &= calls.empty(); });
  return idle;
}

void RequestQueue::dispatch(Router& router, std::uint64_t now_ns) {
  router_ = &router;
  if (now_ns >= next_deadline_ns_) expire(router, now_ns);
  if (router.roster() == nullptr) {
    if (!router.awaits_roster()) serve(waiting_, 0, router, now_ns);
    return;
  }
  sort_into_lines(router, now_ns);
  for (std::uint32_t server = 0; server < lines_.size(); ++server) {
    serve(lines_[server].calls, server, router, now_ns);
  }
}

void RequestQueue::sort_into_lines(Router& router, std::uint64_t now_ns) {
  if (rosters_ != router.rosters()) {
    rosters_ = router.rosters();
    for (Line& line : lines_) waiting_.splice(waiting_.begin(), line.calls);
    waiting_.splice(waiting_.begin(), astray_);
  }
  for (std::uint32_t server = 0; server < lines_.size(); ++server) {
    lines_[server].down = router.roster()->servers.size() > 1 && router.remote(server).down(now_ns);
  }
  while (!refused_.empty()) {
    // A refusal that agrees with the roster needs no new one, unless the call goes in circles.
    constexpr unsigned kMostShortCuts = 2;
    Call& call = refused_.front();
    const std::uint32_t server = router.route(call.request, now_ns);
    const bool agrees = server != call.server && call.refusals <= kMostShortCuts;
    line_up(refused_, agrees ? server : Router::kNowhere, router);
  }
  while (!waiting_.empty()) {
    Call& call = waiting_.front();
    if (call.refusals == 0) router.find_key(call.request);
    line_up(waiting_, router.route(call.request, now_ns), router);
  }
}

/// Moves the first call of `from`.
void RequestQueue::line_up(std::list<Call>& from, std::uint32_t server, Router& router) {
  Call& call = from.front();
  if (server == Router::kNowhere) {
    router.refresh(call.refusals > 0 ? call.server : Router::kNowhere);
    return astray_.splice(astray_.end(), from, call.place);
  }
  if (server >= lines_.size()) lines_.resize(server + 1);
  Line& line = lines_[server];
  if (line.down && line.calls.size() >= max_waiting_) return end_unsent(from, call, server);
  line.calls.splice(line.calls.end(), from, call.place);
}

void RequestQueue::serve(std::list<Call>& calls, std::uint32_t server, Router& router,
                         std::uint64_t now_ns) {
  if (calls.empty()) return;
  Session& session = router.session(server);
  // Connections take turns at being filled first, which spreads a light load over them.
  std::uint32_t& connection = ++lines_[server].connection;
  while (!calls.empty()) {
    Call& call = calls.front();
    const Request request = router.fit(call.request, server);
    // The server may have restarted with fewer partitions, shorter arguments or other signatures.
    const bool outdated = request.edition != 0 && request.edition != session.edition();
    if (!session.takes(request)) {
      end(calls, call, Status::kBadCall);
    } else if (outdated || now_ns >= call.deadline_ns) {
      end_unsent(calls, call, server);
    } else if (find_room(session, connection)) {
      call.server = server;
      call.connection = connection;
      call.lane = session.submit(connection, request, std::bit_cast<std::uintptr_t>(&call), now_ns);
      if (!call.own_timeout && call.refusals == 0) call.deadline_ns = now_ns + timeout_ns_;
      next_deadline_ns_ = std::min(next_deadline_ns_, call.deadline_ns);
      in_flight_.splice(in_flight_.end(), calls, call.place);
    } else if (shut_out(router.remote(server), now_ns)) {
      end_unsent(calls, call, server);
    } else {
      return;
    }
  }
}

/// While one replica might still let it in, the calls wait.
bool RequestQueue::shut_out(const Remote& remote, std::uint64_t now_ns) const {
  return passes_ && remote.session.open_count() == 0 &&
         std::ranges::all_of(remote.addresses(), [&](Address address) {
           return passes_->just_refused(address, now_ns);
         });
}

/// Stays with a connection until it is full, so that bundles are large.
bool RequestQueue::find_room(const Session& session, std::uint32_t& connection) {
  if (session.fetching(wire::Document::kNames)) return false;  // The numbers may have changed.
  for (std::uint32_t tried = 0; tried < session.size(); ++tried, ++connection) {
    if (connection >= session.size()) connection = 0;
    if (session.has_room(connection)) return true;
  }
  return false;
}

/// Calls seldom time out, so they are not kept in order of deadline. They are all looked at when
/// the earliest may have come, with a pause after that bounds the share of time spent looking.
void RequestQueue::expire(Router& router, std::uint64_t now_ns) {
  constexpr std::uint64_t kPausePerCallNs = 200;
  std::uint64_t earliest_ns = UINT64_MAX;
  std::size_t left = 0;
  const auto look_at = [&](std::list<Call>& calls) {
    for (auto next = calls.begin(); next != calls.end();) {
      Call& call = *next++;
      if (now_ns < call.deadline_ns) {
        earliest_ns = std::min(earliest_ns, call.deadline_ns);
      } else if (&calls == &in_flight_) {
        router.session(call.server).give_up(call.connection, call.lane, now_ns);
      } else {
        end_unsent(calls, call, server_of(calls));
      }
    }
    left += calls.size();
  };
  look_at(in_flight_);
  for_each_waiting_list(look_at);
  next_deadline_ns_ = std::max(earliest_ns, now_ns + kPausePerCallNs * left);
}

void RequestQueue::on_completion(const Completion& completion, std::uint64_t) {
  Call& call = *std::bit_cast<Call*>(static_cast<std::uintptr_t>(completion.tag));
  if (completion.status == Status::kBadCall && call.inbox != nullptr &&
      router_->redirect(completion, call.request)) [[unlikely]] {
    ++call.refusals;
    return refused_.splice(refused_.end(), in_flight_, call.place);
  }
  end(in_flight_, call, completion.status, completion.result);
}

void RequestQueue::end(std::list<Call>& from, Call& call, Status status, wire::Bytes result) {
  if (call.inbox == nullptr) return recycle(from, call);
  call.status = status;
  call.bytes.assign(result.begin(), result.end());
  call.inbox->ended.splice(call.inbox->ended.end(), from, call.place);
  --call.inbox->running;
}

void RequestQueue::end_unsent(std::list<Call>& from, Call& call, std::uint32_t server) {
  const std::string why = server < router_->size() ? why_shut_out(router_->remote(server)) : "";
  end(from, call, Status::kNotSent, std::as_bytes(std::span(why)));
}

/// Empty unless sealing, or the lack of it, keeps the client from this server.
std::string RequestQueue::why_shut_out(const Remote& remote) const {
  if (remote.session.open_count() > 0) return {};
  if (!passes_) return remote.session.counts().unsealed > 0 ? Router::kMustSeal : "";
  std::string why;
  bool everywhere = true;
  for (const Address address : remote.addresses()) {
    const PassSource::Trouble trouble = passes_->trouble_with(address);
    if (trouble.lasting) return trouble.text;
    everywhere &= !trouble.text.empty();
    why = trouble.text;
  }
  return everywhere ? why : "";
}

/// Which server the calls of a list wait for, or Router::kNowhere.
std::uint32_t RequestQueue::server_of(const std::list<Call>& calls) const {
  for (std::uint32_t server = 0; server < lines_.size(); ++server) {
    if (&calls == &lines_[server].calls) return server;
  }
  return router_->roster() == nullptr ? 0 : Router::kNowhere;
}

void RequestQueue::recycle(std::list<Call>& from, Call& call) {
  // Neither a burst nor a long result keeps its memory.
  if (spare_.size() >= max_waiting_ || call.bytes.capacity() > Request::kMaxArgumentBytes) {
    from.erase(call.place);
  } else {
    spare_.splice(spare_.begin(), from, call.place);
  }
}

std::size_t RequestQueue::pending(Inbox& inbox) {
  disown_inherited(inbox);
  const bool in_callback = std::ranges::count(inbox.busy_threads, std::this_thread::get_id()) > 0;
  return inbox.running + inbox.ended.size() + (in_callback ? 0 : inbox.busy_threads.size());
}

void RequestQueue::forget(Inbox& inbox) {
  if (pending(inbox) == 0) return;
  for_each_waiting_list([&](std::list<Call>& calls) {
    calls.remove_if([&](const Call& call) { return call.inbox == &inbox; });
  });
  for (Call& call : in_flight_) {
    if (call.inbox == &inbox) call.inbox = nullptr;
  }
}

void RequestQueue::end_waiting(Status status) {
  for_each_waiting_list([&](std::list<Call>& calls) {
    while (!calls.empty()) end(calls, calls.front(), status);
  });
}

void RequestQueue::leave_to_parent() {
  for_each_waiting_list(
      [&](std::list<Call>& calls) { inherited_.splice(inherited_.end(), calls); });
  lines_.resize(1);
  inherited_.splice(inherited_.end(), in_flight_);
  ++forks_;
}

/// An inbox catches up when it is next used. One on the stack of another thread never is.
void RequestQueue::disown_inherited(Inbox& inbox) {
  if (std::exchange(inbox.forks, forks_) == forks_) return;
  inherited_.splice(inherited_.end(), inbox.ended);
  inbox.running = 0;
  inbox.busy_threads.clear();
}

}  // namespace txtriage::client
