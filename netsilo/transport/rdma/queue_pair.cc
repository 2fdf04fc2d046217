#include "netsilo/transport/rdma/queue_pair.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "plumbing/file_descriptor.h"

namespace txtriage::rdma {
namespace {

constexpr std::uint8_t kHopLimit = 64;

}  // namespace

QueuePair::QueuePair(Device device, unsigned worker, Address switch_address,
                     std::uint32_t ring_slots)
    : device_(std::move(device)),
      worker_(worker),
      switch_address_(switch_address),
      domain_(own(ibv_alloc_pd(device_.context.get()), "cannot make an RDMA protection domain")),
      ring_(domain_.get(), ring_slots, wire::kRingSlotBytes,
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
      receive_buffers_(domain_.get(), kReceiveBuffers, path_mtu_bytes(), IBV_ACCESS_LOCAL_WRITE),
      send_buffers_(domain_.get(), kSendBuffers, path_mtu_bytes(), 0),
      channel_(own(ibv_create_comp_channel(device_.context.get()),
                   "cannot make an RDMA completion channel")) {
  checked(fcntl(descriptor(), F_SETFL, O_NONBLOCK), "cannot set up an RDMA completion channel");
  reset();
}

void QueuePair::reset() {
  queue_pair_.reset();
  status_ = IBV_WC_SUCCESS;
  sends_posted_ = sends_done_ = 0;
  lent_ = {};

  ibv_context* const context = device_.context.get();
  const int vector = static_cast<int>(worker_) % std::max(context->num_comp_vectors, 1);
  receives_ = own(ibv_create_cq(context, kReceiveBuffers, nullptr, channel_.get(), vector),
                  "cannot make an RDMA completion queue");
  sends_ = own(ibv_create_cq(context, kSendBuffers, nullptr, nullptr, vector),
               "cannot make an RDMA completion queue");

  ibv_qp_init_attr shape{};
  shape.qp_type = IBV_QPT_UC;
  shape.send_cq = sends_.get();
  shape.recv_cq = receives_.get();
  shape.cap.max_send_wr = kSendBuffers;
  shape.cap.max_recv_wr = kReceiveBuffers;
  shape.cap.max_send_sge = shape.cap.max_recv_sge = 1;
  queue_pair_ = own(ibv_create_qp(domain_.get(), &shape),
                    "cannot make an unreliable-connected (UC) queue pair");

  ibv_qp_attr initial{};
  initial.qp_state = IBV_QPS_INIT;
  initial.port_num = device_.port;
  initial.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  require(ibv_modify_qp(queue_pair_.get(), &initial,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "cannot initialise a queue pair");

  static_assert(kReceiveBuffers % Transport::kBurst == 0);
  for (unsigned buffer = 0; buffer < kReceiveBuffers;) {
    for (ibv_wc& receive : completions_) receive.wr_id = buffer++;
    give_back(completions_);
  }
}

// A message of one packet is accepted at any sequence number, so the switch's need not be known.
void QueuePair::connect(std::uint8_t gid_index) {
  ibv_qp_attr path{};
  path.qp_state = IBV_QPS_RTR;
  path.path_mtu = device_.path_mtu;
  path.dest_qp_num = wire::kSwitchQueuePair;
  path.ah_attr.port_num = device_.port;
  path.ah_attr.is_global = 1;
  path.ah_attr.grh.dgid = gid_of(switch_address_.ip);
  path.ah_attr.grh.sgid_index = gid_index;
  path.ah_attr.grh.hop_limit = kHopLimit;
  require(
      ibv_modify_qp(queue_pair_.get(), &path,
                    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN),
      "the switch at " + format_ip(switch_address_.ip) + " does not answer ARP yet");

  ibv_qp_attr sending{};
  sending.qp_state = IBV_QPS_RTS;
  if (ibv_modify_qp(queue_pair_.get(), &sending, IBV_QP_STATE | IBV_QP_SQ_PSN) != 0) {
    status_ = IBV_WC_LOC_QP_OP_ERR;
  }
}

unsigned QueuePair::receive(std::span<Incoming> datagrams) {
  give_back(lent_);
  lent_ = poll(receives_.get(), std::span(completions_).first(datagrams.size()));
  for (std::size_t index = 0; index < lent_.size(); ++index) {
    const ibv_wc& receive = lent_[index];
    datagrams[index] = {.bytes = {receive_buffers_.slot(receive.wr_id), receive.byte_len},
                        .peer = {switch_address_, true}};
    __builtin_prefetch(datagrams[index].bytes.data());
  }
  return lent_.size();
}

unsigned QueuePair::send(std::span<const Outgoing> datagrams) {
  reclaim_sends();
  const std::size_t room = kSendBuffers - (sends_posted_ - sends_done_);
  const std::size_t count = std::min(datagrams.size(), room);
  if (count == 0 || status_ != IBV_WC_SUCCESS) return datagrams.size();

  std::array<ibv_sge, Transport::kBurst> elements;
  std::array<ibv_send_wr, Transport::kBurst> requests;
  for (std::size_t index = 0; index < count; ++index) {
    const std::uint64_t buffer = sends_posted_++ % kSendBuffers;
    const wire::Bytes bytes = datagrams[index].bytes;
    std::memcpy(send_buffers_.slot(buffer), bytes.data(), bytes.size());
    elements[index] = send_buffers_.element(buffer, bytes.size());
    ibv_send_wr& request = requests[index] = {};
    request.wr_id = sends_posted_;
    request.next = &request + 1;
    request.sg_list = &elements[index];
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND;
  }
  // Sends finish in order, so the last one's completion frees the whole burst.
  requests[count - 1].next = nullptr;
  requests[count - 1].send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(queue_pair_.get(), requests.data(), &refused) == 0) {
    return datagrams.size() - count;
  }
  status_ = IBV_WC_LOC_QP_OP_ERR;
  return datagrams.size();
}

void QueuePair::arm() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (ibv_get_cq_event(channel_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  if (ibv_req_notify_cq(receives_.get(), 0) != 0) status_ = IBV_WC_GENERAL_ERR;
}

void QueuePair::give_back(std::span<const ibv_wc> receives) {
  if (receives.empty()) return;
  std::array<ibv_sge, Transport::kBurst> elements;
  std::array<ibv_recv_wr, Transport::kBurst> requests;
  for (std::size_t index = 0; index < receives.size(); ++index) {
    elements[index] = receive_buffers_.element(receives[index].wr_id, path_mtu_bytes());
    requests[index] = {receives[index].wr_id, &requests[index] + 1, &elements[index], 1};
  }
  requests[receives.size() - 1].next = nullptr;
  ibv_recv_wr* refused = nullptr;
  if (ibv_post_recv(queue_pair_.get(), requests.data(), &refused) != 0) {
    status_ = IBV_WC_LOC_QP_OP_ERR;
  }
}

void QueuePair::reclaim_sends() {
  std::array<ibv_wc, 16> room;
  for (const ibv_wc& send : poll(sends_.get(), room)) sends_done_ = send.wr_id;
}

/// Returns the completions before the first failure, which it notes.
std::span<const ibv_wc> QueuePair::poll(ibv_cq* queue, std::span<ibv_wc> room) {
  const int count = ibv_poll_cq(queue, static_cast<int>(room.size()), room.data());
  if (count < 0) status_ = IBV_WC_GENERAL_ERR;
  for (int index = 0; index < count; ++index) {
    if (room[index].status == IBV_WC_SUCCESS) continue;
    if (status_ == IBV_WC_SUCCESS) status_ = room[index].status;
    return room.first(index);
  }
  return room.first(std::max(count, 0));
}

}  // namespace txtriage::rdma
