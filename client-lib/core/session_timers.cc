// Retries and keep-alives.
//
// A request has no timer of its own. A round, twice per timeout, looks only at the lanes that were
// already in flight at the round before. While the server keeps up there are next to none.

#include <bit>

#include "client-lib/core/session.h"

namespace txtriage::client {

void Session::run_timers(std::uint64_t now_ns) {
  last_round_ns_ = now_ns;
  retry_.begin_round();
  notices_left_ = kMaxNotices;
  notices_owed_ = false;

  for (const std::uint32_t index : connecting_) {
    Connection& connection = connections_[index];
    if (now_ns < connection.notice_due_ns) continue;
    connection.notice_due_ns = now_ns + retry_.back_off_ns(++connection.notices);
    send_notice(wire::Kind::kConnect, index);
  }

  resume_downloads(now_ns, now_ns);

  // The next round starts where this one's credit ran out, so every connection gets its turn.
  std::uint32_t index = first_in_round_;
  for (std::uint32_t left = size(); left > 0; --left, ++index) {
    if (index >= size()) index = 0;
    Connection& connection = connections_[index];
    if (connection.state != Connection::State::kOpen) continue;
    if (retry_.has_credit()) first_in_round_ = index + 1;
    for (std::uint64_t aged = connection.aged; aged != 0; aged &= aged - 1) {
      retry_if_overdue(index, std::countr_zero(aged), now_ns);
    }
    if (connection.grounded != 0) send_flights(index, now_ns);
    connection.aged = connection.busy();
    if (!sealed() || !replace_if_spent(index, now_ns)) keep_alive(index, now_ns);
  }
}

void Session::retry_if_overdue(std::uint32_t index, unsigned lane_index, std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  Lane& lane = connection.lane(lane_index);
  const std::uint64_t age_ns = now_ns - lane.submitted_ns;
  if (age_ns >= options_.give_up_ns) return give_up(index, lane_index, now_ns);
  if ((connection.grounded >> lane_index & 1) != 0) return;
  const std::uint64_t due_age_ns =
      std::max(lane.retry_after_us * std::uint64_t{1000}, retry_.timeout_ns());
  if (age_ns < due_age_ns || !retry_.has_credit()) return;

  // "Overloaded" is final for its sequence number, and says that nothing ran.
  if (std::exchange(lane.turned_away, false)) lane.sequence += connection.window;
  retry_at(lane, now_ns + retry_.spend(lane.attempts));
  if (lane.attempts < UINT8_MAX) ++lane.attempts;
  ++counts_.retries;
  if (lane.in_pieces) return retry_upload(index, lane_index);
  send_request(index, lane, lane.request().arguments);
}

void Session::retry_at(Lane& lane, std::uint64_t due_ns) {
  lane.retry_after_us = std::min<std::uint64_t>((due_ns - lane.submitted_ns) / 1000, UINT32_MAX);
}

void Session::keep_alive(std::uint32_t index, std::uint64_t now_ns) {
  Connection& connection = connections_[index];
  const std::uint64_t silence_ns = now_ns - connection.heard_ns;
  if (silence_ns < connection.idle_timeout_ns / 4 && !connection.doubted) return;

  if (silence_ns > connection.idle_timeout_ns / 4 * 3 && connection.busy() == 0) {
    // It may have expired. A request would then end as unknown, while a new connection is free.
    send_notice(wire::Kind::kClose, index);
    return reconnect(index, now_ns);
  }
  notices_owed_ = true;
  if (now_ns < connection.notice_due_ns || notices_left_ == 0) return;
  --notices_left_;
  connection.asked_ns = now_ns;
  const bool disowned = sealed() && connection.seal->disowned;
  if (disowned) ++connection.seal->asked;
  connection.notice_due_ns =
      now_ns + std::min(retry_.back_off_ns(disowned ? 0 : 1), connection.idle_timeout_ns / 8);
  send_notice(wire::Kind::kKeepAlive, index);
}

}  // namespace txtriage::client
