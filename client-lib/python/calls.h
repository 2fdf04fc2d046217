// Python's calls as requests, and their outcomes as Python's objects.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "client-lib/sockets/channel.h"

namespace txtriage::python {

namespace nb = nanobind;

/// A channel, and the function that makes an exception of a status and a result.
struct Connections {
  client::Channel channel;
  nb::object error_of;
};

template <typename Duration>
Duration from_seconds(double seconds) {
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds));
}

/// Throws std::invalid_argument if it is out of range.
client::Channel::Timeout timeout_of(nb::handle given);

/// A request, and what keeps its arguments alive.
struct OneCall {
  OneCall(client::Channel& channel, nb::handle procedure, nb::handle arguments,
          nb::handle partition, nb::handle affinity, nb::handle priority);

  nb::bytes bytes;
  Request request;
};

/// The same of a list of tuples. An error names the call that it is about.
struct ManyCalls {
  ManyCalls(client::Channel& channel, const nb::list& calls);

  std::vector<nb::bytes> bytes;
  std::vector<Request> requests;
};

struct Outcome {
  std::uint64_t tag;
  nb::object value;  ///< The result of a committed call, or else an exception.
};

/// That of the call that ended first, if any has.
std::optional<Outcome> take_outcome(Connections& connections, client::Inbox& inbox);

/// What stands for an outcome that this process will never learn.
nb::object unknown_outcome(const Connections& connections);

/// A list with room for so many outcomes.
nb::list outcome_list(std::size_t count);

/// Puts unknown outcomes in the places of such a list that are still empty.
void fill_with_unknown(const Connections& connections, nb::handle outcomes);

}  // namespace txtriage::python
