// Calls whose outcomes are given to asyncio's futures.
#pragma once

#include "client-lib/python/calls.h"

namespace txtriage::python {

/// The GIL protects it: nothing here sleeps.
class Futures {
 public:
  explicit Futures(Connections& connections)
      : connections_(connections), inbox_(connections.channel) {}

  /// The future's result will be the call's outcome.
  void submit(nb::handle future, nb::handle procedure, nb::handle arguments, nb::handle partition,
              nb::handle affinity, nb::handle priority, nb::handle timeout_s);

  /// The future's result will be the list of the calls' outcomes.
  void submit_many(nb::handle future, const nb::list& calls, nb::handle timeout_s);

  /// Sends, receives and resolves futures. Returns the seconds until the next poll is due.
  double poll();

  /// Resolves the futures whose calls have ended.
  void resolve();

  /// In a forked child: gives up the futures of the parent's calls, each with the result that says
  /// that their outcomes are unknown.
  nb::list disown();

 private:
  struct Waiter {
    nb::object future;    ///< Null while the place is vacant.
    nb::object outcomes;  ///< A list, or null for a lone call.
    std::size_t left = 0;
  };

  /// A call's tag is its waiter's place, above its position among the waiter's calls.
  static constexpr unsigned kPositionBits = 32;

  void add(Waiter waiter, std::span<const Request> requests, client::Channel::Timeout timeout);

  Connections& connections_;
  client::ScopedInbox inbox_;
  std::vector<Waiter> waiters_;
  std::vector<std::size_t> vacant_;
  const nb::str cancelled_ = nb::steal<nb::str>(PyUnicode_InternFromString("cancelled"));
  const nb::str set_result_ = nb::steal<nb::str>(PyUnicode_InternFromString("set_result"));
};

}  // namespace txtriage::python
