// Receives through io_uring: one multishot request for each socket, into provided buffers.
//
// It sends with sendmmsg. A UDP send completes at once either way, and that is one call per burst.
#include <liburing.h>

#include <atomic>

#include "netsilo/transport/transports.h"
#include "netsilo/transport/udp_port.h"
#include "netsilo/transport/wakeable_transport.h"

namespace txtriage {
namespace {

/// liburing returns -errno.
void check_uring(int result, std::string_view what) {
  errno = -result;
  checked(result, what);
}

class Uring {
 public:
  explicit Uring(unsigned completions) {
    // Deferred work runs only when the worker asks for completions, never in mid-transaction. The
    // ring starts disabled so that it belongs to the thread that enables it.
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                       IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE;
    parameters.cq_entries = completions;
    check_uring(io_uring_queue_init_params(8, &ring_, &parameters),
                "cannot set up io_uring (it needs Linux 6.1 and kernel.io_uring_disabled=0)");
  }
  Uring(const Uring&) = delete;
  ~Uring() { io_uring_queue_exit(&ring_); }

  io_uring* get() { return &ring_; }

 private:
  io_uring ring_{};
};

class UringTransport final : public WakeableTransport {
 public:
  UringTransport(Address address, unsigned cpu) : port_(address, cpu) {
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(offers_.data());
    registration.ring_entries = kBuffers;
    check_uring(io_uring_register_buf_ring(uring_.get(), &registration, 0),
                "cannot provide buffers to io_uring");
    shape_.msg_namelen = sizeof(sockaddr_in);
    shape_.msg_controllen = UdpPort::kControlBytes;
    for (std::uint16_t buffer = 0; buffer < kBuffers; ++buffer) lent_.push_back(buffer);
  }

  std::span<const Incoming> receive(unsigned limit, std::uint64_t timeout_ns) override {
    offer_lent_buffers();
    if (io_uring_cq_ready(uring_.get()) < limit) enter(timeout_ns);

    std::array<io_uring_cqe*, kBurst> completions;
    const unsigned count = io_uring_cq_ready(uring_.get()) == 0
                               ? 0
                               : io_uring_peek_batch_cqe(uring_.get(), completions.data(), limit);
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    received_.clear();
    for (const io_uring_cqe* completion : std::span(completions).first(count)) {
      complete(*completion, now);
    }
    io_uring_cq_advance(uring_.get(), count);
    return received_;
  }

  unsigned send(std::span<const Outgoing> datagrams) override { return port_.send(datagrams); }

 private:
  static constexpr unsigned kBuffers = 2 * kBurst;

  /// A request's user data: the sockets, and then the wake descriptors.
  static constexpr unsigned kSources = UdpPort::kSockets + 2;

  /// How the kernel fills a buffer.
  struct alignas(64) Buffer {
    io_uring_recvmsg_out header;
    sockaddr_in source;
    std::array<std::byte, UdpPort::kControlBytes> control;
    std::array<std::byte, wire::kMaxDatagramBytes> bytes;
  };

  /// liburing's own function for this misplaces the entries when it is compiled as C++.
  void offer_lent_buffers() {
    for (const std::uint16_t buffer : lent_) {
      io_uring_buf& offer = offers_[offered_++ % kBuffers];
      offer.addr = reinterpret_cast<std::uintptr_t>(&buffers_[buffer]);
      offer.len = offsetof(Buffer, bytes) + wire::kMaxDatagramBytes;
      offer.bid = buffer;
    }
    lent_.clear();
    // The ring's tail overlays the reserved field of its first entry.
    std::atomic_ref(offers_[0].resv).store(offered_, std::memory_order_release);
  }

  void enter(std::uint64_t timeout_ns) {
    if (!std::exchange(enabled_, true)) {
      check_uring(
          io_uring_register(uring_.get()->ring_fd, IORING_REGISTER_ENABLE_RINGS, nullptr, 0),
          "cannot enable io_uring");
    }
    for (unsigned source = 0; source < kSources; ++source) {
      if (!armed_[source]) arm(source);
    }
    int result = 0;
    if (io_uring_cq_ready(uring_.get()) > 0) {
      result = io_uring_submit_and_get_events(uring_.get());
    } else {
      const timespec timeout = to_timespec(timeout_ns);
      __kernel_timespec kernel_timeout{timeout.tv_sec, timeout.tv_nsec};
      io_uring_cqe* first = nullptr;
      result = io_uring_submit_and_wait_timeout(uring_.get(), &first, 1, &kernel_timeout, nullptr);
    }
    if (result == -EEXIST) throw std::logic_error("with io_uring, one thread must poll a worker");
  }

  void arm(unsigned source) {
    const bool is_socket = source < UdpPort::kSockets;
    const int fd = is_socket ? port_.socket(source) : wake_descriptor(source);
    if (fd < 0) return;
    io_uring_sqe* const request = io_uring_get_sqe(uring_.get());
    if (is_socket) {
      io_uring_prep_recvmsg_multishot(request, fd, &shape_, 0);
      request->flags |= IOSQE_BUFFER_SELECT;
      request->buf_group = 0;
    } else {
      io_uring_prep_poll_multishot(request, fd, POLLIN);
    }
    request->user_data = source;
    armed_[source] = true;
  }

  void complete(const io_uring_cqe& completion, const timespec& now) {
    const auto source = static_cast<unsigned>(completion.user_data);
    // Running out of buffers ends a multishot request. Its datagrams wait in the socket.
    armed_[source] = (completion.flags & IORING_CQE_F_MORE) != 0;
    if (source >= UdpPort::kSockets) return clear_wake(wake_descriptor(source));
    if ((completion.flags & IORING_CQE_F_BUFFER) == 0) return;

    Buffer& buffer = buffers_[lent_.emplace_back(completion.flags >> IORING_CQE_BUFFER_SHIFT)];
    if (completion.res < 0) return;
    msghdr message{};
    message.msg_name = &buffer.source;
    message.msg_control = buffer.control.data();
    message.msg_controllen = buffer.header.controllen;
    message.msg_flags = static_cast<int>(buffer.header.flags);
    const std::size_t bytes = completion.res - offsetof(Buffer, bytes);
    received_.push_back(UdpPort::incoming(source, message, {buffer.bytes.data(), bytes}, now));
  }

  int wake_descriptor(unsigned source) const {
    return wake_descriptors()[source - UdpPort::kSockets];
  }

  // The kernel wants the ring on a page boundary, whatever the size of its pages.
  alignas(65536) std::array<io_uring_buf, kBuffers> offers_{};
  std::array<Buffer, kBuffers> buffers_{};
  std::uint16_t offered_ = 0;
  std::vector<std::uint16_t> lent_;  ///< To the worker, until its next `receive`.
  std::vector<Incoming> received_;

  UdpPort port_;
  msghdr shape_{};
  std::array<bool, kSources> armed_{};
  bool enabled_ = false;
  Uring uring_{2 * kBuffers};
};

}  // namespace

Transports open_uring_transports(const TransportOptions& options) {
  return open_for_each_worker<UringTransport>(options);
}

}  // namespace txtriage
