#include "client-lib/python/futures.h"

namespace txtriage::python {

void Futures::submit(nb::handle future, nb::handle procedure, nb::handle arguments,
                     nb::handle partition, nb::handle affinity, nb::handle priority,
                     nb::handle timeout_s) {
  const OneCall call(connections_.channel, procedure, arguments, partition, affinity, priority);
  add({nb::borrow(future), {}, 1}, {&call.request, 1}, timeout_of(timeout_s));
}

void Futures::submit_many(nb::handle future, const nb::list& calls, nb::handle timeout_s) {
  const client::Channel::Timeout timeout = timeout_of(timeout_s);
  const ManyCalls many(connections_.channel, calls);
  const std::size_t count = many.requests.size();
  if (count == 0) {
    future.attr(set_result_)(nb::list());
  } else {
    add({nb::borrow(future), outcome_list(count), count}, many.requests, timeout);
  }
}

void Futures::add(Waiter waiter, std::span<const Request> requests,
                  client::Channel::Timeout timeout) {
  if (vacant_.empty()) {
    vacant_.push_back(waiters_.size());
    waiters_.emplace_back();
  }
  const std::uint64_t place = vacant_.back();
  connections_.channel.submit(requests, inbox_, timeout, place << kPositionBits);
  vacant_.pop_back();
  waiters_[place] = std::move(waiter);
}

double Futures::poll() {
  connections_.channel.poll();
  resolve();
  return std::chrono::duration<double>(connections_.channel.poll_in(inbox_)).count();
}

void Futures::resolve() {
  while (std::optional<Outcome> outcome = take_outcome(connections_, inbox_)) {
    const std::size_t place = outcome->tag >> kPositionBits;
    Waiter& waiter = waiters_[place];
    if (waiter.outcomes) waiter.outcomes[static_cast<std::uint32_t>(outcome->tag)] = outcome->value;
    if (--waiter.left > 0) continue;
    const Waiter ended = std::exchange(waiter, {});
    vacant_.push_back(place);
    if (ended.future.attr(cancelled_)().is(Py_True)) continue;
    ended.future.attr(set_result_)(ended.outcomes ? ended.outcomes : outcome->value);
  }
}

nb::list Futures::disown() {
  vacant_.clear();
  nb::list disowned;
  for (const Waiter& waiter : std::exchange(waiters_, {})) {
    if (!waiter.future) continue;
    if (waiter.outcomes) fill_with_unknown(connections_, waiter.outcomes);
    const nb::object result = waiter.outcomes ? waiter.outcomes : unknown_outcome(connections_);
    disowned.append(nb::make_tuple(waiter.future, result));
  }
  return disowned;
}

}  // namespace txtriage::python
