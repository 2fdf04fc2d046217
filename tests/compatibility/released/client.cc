// Uses all of release 0.1.0's client library. Its argument is the port of a `ledger` server.
#include <txtriage/client.h>

#include <cstdlib>

using namespace std::chrono_literals;
using txtriage::Status;

static_assert(static_cast<int>(Status::kUnknown) == 6 && static_cast<int>(Status::kNotSent) == 7);
static_assert(txtriage::Request::kMaxArgumentBytes == 1400);

int main(int, char** argv) {
  const auto port = static_cast<std::uint16_t>(std::atoi(argv[1]));
  const auto affinity = [](const txtriage::Request& request) { return request.type; };
  txtriage::Client moved({"127.0.0.1", port, 2, 100, 30s, 30s, 50ms, affinity, {}, false});
  txtriage::Client client = std::move(moved);
  client.inject({.loss = 0, .duplication = 0.5, .delay = 0, .max_delay_us = 1}, 7);

  const std::uint32_t post[] = {1, 0, 7, 10};
  const txtriage::Request request{client.type("post"), std::as_bytes(std::span(post)), 0, 0, 0};
  const auto [status, result] = client.call(request);
  Status other = Status::kCommitted;
  client.submit({.type = 200}, [&](const txtriage::Answer& answer) { other = answer.status; });
  const bool waits = client.pending() == 1 && client.fd() >= 0 && client.poll_in() == 0ns;
  client.poll(1ms);
  client.drain();
  const auto [retries, reconnects, faults] = client.counts();

  const bool right = status == Status::kCommitted && result.size() == 16 && waits &&
                     other == Status::kBadCall && client.type_names().at(0) == "post" &&
                     client.partitions() > 0 && reconnects + faults.lost == 0;
  return right ? 0 : 1;
}
