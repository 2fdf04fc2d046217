#include "netsilo/server/outbox.h"

namespace txtriage {

void Outbox::add_result(const wire::Result& result, const Ticket& ticket) {
  if (ticket.way == Way::kBatched && responses_.add(result)) return;
  if (ticket.way == Way::kBundled && add_bundled(result, ticket)) return;
  for (std::size_t index = 0; index < wire::result_datagrams(result.bytes.size()); ++index) {
    add(ticket.peer, [&](std::byte* out) { return wire::encode_result(result, index, out); });
  }
}

bool Outbox::add_bundled(const wire::Result& result, const Ticket& ticket) {
  const std::size_t alone_bytes =
      wire::kBundleItemsOffset + sizeof(wire::BundledResult) + result.bytes.size();
  if (alone_bytes > ticket.room_bytes) return false;

  if (buffer_.is_open(bundle_.draft) && bundle_.connection == result.id.connection &&
      bundle_.connect_token == result.id.connect_token && bundle_.address == ticket.peer.address &&
      bundle_.writer.add(result)) {
    buffer_.resize_last(bundle_.writer.bytes());
    return true;
  }
  bundle_ = {{}, {}, result.id.connection, result.id.connect_token, ticket.peer.address};
  bundle_.draft = buffer_.add(ticket.peer, [&](std::byte* out) {
    bundle_.writer = {wire::Kind::kBundledResults,
                      {.connection = bundle_.connection, .connect_token = bundle_.connect_token},
                      out,
                      ticket.room_bytes};
    bundle_.writer.add(result);
    return bundle_.writer.bytes();
  });
  return true;
}

}  // namespace txtriage
