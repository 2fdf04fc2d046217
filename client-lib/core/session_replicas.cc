// What a session does when its server may have moved to another address.

#include <bit>

#include "client-lib/core/session.h"

namespace txtriage::client {

bool Session::is_connecting(std::uint64_t nonce) const {
  return find_connecting(nonce) != connecting_.end();
}

void Session::add_probe(Outbox& outbox) const {
  // Best is a connection that waits, since its calls depend on who knows it.
  auto asker = std::ranges::find_if(connections_, &Connection::busy);
  if (asker == connections_.end()) {
    asker = std::ranges::find(connections_, Connection::State::kOpen, &Connection::state);
  }
  if (asker == connections_.end()) return;
  const wire::Notice notice{.connection = asker->id, .connect_token = asker->token};
  add_message(
      outbox, static_cast<std::uint32_t>(asker - connections_.begin()), 0,
      [&](std::byte* out) { return wire::encode_notice(wire::Kind::kKeepAlive, notice, out); });
}

void Session::send_all_again(std::uint64_t now_ns) {
  retry_.start_afresh();
  for (auto& [document, download] : downloads_) download.due_ns = download.attempts = 0;
  for (Connection& connection : connections_) {
    connection.notice_due_ns = connection.notices = 0;
    connection.aged = connection.busy();
    for (std::uint64_t busy = connection.busy(); busy != 0; busy &= busy - 1) {
      Lane& lane = connection.lane(std::countr_zero(busy));
      lane.retry_after_us = 0;
      lane.attempts = 1;
      // The copies bypass the switch, which may not have followed yet.
      lane.skipped = true;
    }
  }
  run_timers(now_ns);
}

}  // namespace txtriage::client
