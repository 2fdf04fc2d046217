#include "netsilo/server/send_buffer.h"

#include "plumbing/trace.h"

namespace txtriage {

SendBuffer::SendBuffer(Transport& transport, WorkerStatistics& statistics)
    : transport_(transport),
      statistics_(statistics),
      bytes_(Transport::kBurst * wire::kMaxDatagramBytes) {
  datagrams_.reserve(Transport::kBurst);
}

void SendBuffer::send() {
  if (datagrams_.empty()) return;
  if (tracing) [[unlikely]] {
    for (const auto& [bytes, peer] : datagrams_) trace("server", "to", peer.address, bytes);
  }
  const unsigned failed = transport_.send(datagrams_);
  statistics_.sent_packets.add(datagrams_.size() - failed);
  statistics_.send_errors.add(failed);
  datagrams_.clear();
  used_ = 0;
  ++newest_;
}

}  // namespace txtriage
