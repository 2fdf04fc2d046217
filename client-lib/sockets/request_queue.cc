#include "client-lib/sockets/request_queue.h"

namespace txtriage::client {

void RequestQueue::push(const Request& request, Client::Callback done, std::uint64_t deadline_ns) {
  waiting_.push_back({request,
                      {request.arguments.begin(), request.arguments.end()},
                      std::move(done),
                      deadline_ns});
}

bool RequestQueue::find_room(const Session& session) {
  for (std::uint32_t tried = 0; tried < session.size(); ++tried) {
    connection_ = (connection_ + 1) % session.size();
    if (session.has_room(connection_)) return true;
  }
  return false;
}

void RequestQueue::dispatch(Session& session, std::uint64_t now_ns) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& next = waiting_.front();
    // The partition is gone if the server has restarted with fewer.
    if (next.request.partition >= session.layout().partitions.size()) {
      ended_.push_back({std::move(next.done), {Status::kBadCall, {}}});
    } else if (now_ns >= next.deadline_ns) {
      ended_.push_back({std::move(next.done), {Status::kNotSent, {}}});
    } else if (find_room(session)) {
      next.request.arguments = next.arguments;
      in_flight_.emplace(next_tag_, std::move(next.done));
      session.submit(connection_, next.request, next_tag_++, now_ns);
    } else {
      return;
    }
  }
}

void RequestQueue::on_completion(const Completion& completion, std::uint64_t) {
  ended_.push_back({std::move(in_flight_.extract(completion.tag).mapped()),
                    {completion.status, {completion.result.begin(), completion.result.end()}}});
}

std::size_t RequestQueue::run_callbacks() {
  std::size_t count = 0;
  for (; !ended_.empty(); ++count) {
    Ended next = std::move(ended_.front());
    ended_.pop_front();
    if (next.done) next.done(std::move(next.answer));
  }
  return count;
}

}  // namespace txtriage::client
