// Frames arrive in a ring that is shared with the kernel, so receiving takes no system call, and
// leave by one sendmmsg for each burst. The ring is TPACKET_V2: V3 holds frames back until a block
// is full or a millisecond has passed.

#include "fastswitch/runtime/interface_port.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <iostream>
#include <utility>

#include "fastswitch/runtime/moderated_port.h"
#include "fastswitch/runtime/spread_port.h"
#include "fastswitch/runtime/threaded_port.h"
#include "plumbing/file_descriptor.h"

namespace txtriage::fastswitch {
namespace {

constexpr size_t kTagBytes = 4;
constexpr size_t kAddressBytes = 2 * size_t{ETH_ALEN};

// An odd number of cache lines, so that the slots' first lines spread over the cache's sets.
constexpr size_t kSlotBytes = size_t{147} * 64;
constexpr size_t kBlockBytes = 128 << 10;
constexpr size_t kBlocks = 160;
constexpr size_t kSlotsPerBlock = kBlockBytes / kSlotBytes;
constexpr size_t kSlots = kBlocks * kSlotsPerBlock;
constexpr size_t kRingBytes = kBlocks * kBlockBytes;
static_assert(kSlotBytes >= TPACKET2_HDRLEN + 2 * TPACKET_ALIGNMENT + kTagBytes + kMaxFrameBytes);

// Frames count against this until the receiving side has taken them.
constexpr int kSendBufferBytes = 16 << 20;

// The half of a port that sends. Its socket is bound to protocol 0, and so receives nothing.
class Sender : public Port {
 public:
  explicit Sender(const std::string& interface)
      : failure_("Cannot open interface " + interface),
        index_(static_cast<int>(if_nametoindex(interface.c_str()))) {
    check(index_ != 0);
    socket_ = FileDescriptor(checked(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), failure_));
    set(PACKET_QDISC_BYPASS, 1);
    // Forcing needs privileges that a user namespace lacks.
    for (const int option : {SO_SNDBUF, SO_SNDBUFFORCE}) {
      setsockopt(socket(), SOL_SOCKET, option, &kSendBufferBytes, sizeof kSendBufferBytes);
    }
    bind(0);
    for (size_t i = 0; i < messages_.size(); ++i) {
      messages_[i].msg_hdr.msg_iov = &vectors_[i];
      messages_[i].msg_hdr.msg_iovlen = 1;
    }
  }

  size_t receive(std::span<Frame, kBurstFrames> /*frames*/, uint64_t /*now_ns*/) override {
    return 0;
  }

  size_t send(std::span<const Frame> frames, uint64_t /*now_ns*/) override {
    size_t sent = 0;
    while (!frames.empty()) {
      const size_t count = std::min(frames.size(), messages_.size());
      for (size_t i = 0; i < count; ++i) {
        vectors_[i] = {const_cast<uint8_t*>(frames[i].data), frames[i].bytes};
      }
      const size_t done = std::max(sendmmsg(socket(), messages_.data(), count, MSG_DONTWAIT), 0);
      sent += done;
      // It stopped at a frame that the interface refused, which is dropped.
      frames = frames.subspan(std::min(done + 1, count));
    }
    return sent;
  }

  int descriptor() const override { return -1; }

 protected:
  int socket() const { return socket_.get(); }
  int index() const { return index_; }
  void check(bool succeeded) const { checked(succeeded ? 0 : -1, failure_); }

  void set(int option, const auto& value) {
    check(setsockopt(socket(), SOL_PACKET, option, &value, sizeof value) == 0);
  }

  void bind(uint16_t protocol) {
    const sockaddr_ll address{AF_PACKET, htons(protocol), index_, 0, 0, 0, {}};
    check(::bind(socket(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  }

 private:
  std::string failure_;
  int index_;
  FileDescriptor socket_;
  std::array<mmsghdr, kBurstFrames> messages_{};
  std::array<iovec, kBurstFrames> vectors_{};
};

class InterfacePort final : public Sender {
 public:
  explicit InterfacePort(const std::string& interface) : Sender(interface), name_(interface) {
    set(PACKET_VERSION, int{TPACKET_V2});
    set(PACKET_RESERVE, int{kTagBytes});
    set(PACKET_IGNORE_OUTGOING, 1);
    set(PACKET_ADD_MEMBERSHIP, packet_mreq{index(), PACKET_MR_PROMISC, 0, {}});
    set(PACKET_RX_RING, tpacket_req{kBlockBytes, kBlocks, kSlotBytes, kSlots});
    bind(ETH_P_ALL);
    void* ring = mmap(nullptr, kRingBytes, PROT_READ | PROT_WRITE, MAP_SHARED, socket(), 0);
    check(ring != MAP_FAILED);
    ring_ = static_cast<uint8_t*>(ring);
  }

  ~InterfacePort() override { munmap(ring_, kRingBytes); }

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t /*now_ns*/) override {
    for (; released_ != taken_; ++released_) {
      std::atomic_ref(slot(released_).tp_status).store(TP_STATUS_KERNEL, std::memory_order_release);
    }
    size_t count = 0;
    for (; taken_ - released_ < frames.size(); ++taken_) {
      tpacket2_hdr& head = slot(taken_);
      const uint32_t status = std::atomic_ref(head.tp_status).load(std::memory_order_acquire);
      if ((status & TP_STATUS_USER) == 0) break;
      if ((status & TP_STATUS_CSUMNOTREADY) != 0) [[unlikely]] {
        warn_of_offloads();
      }
      if (head.tp_len > kMaxFrameBytes) {
        ++missed_;
      } else {
        frames[count++] = frame_in(head, status);
      }
    }
    return count;
  }

  int descriptor() const override { return socket(); }

  // A link that went down leaves an error, and poll() returns at once until it is read.
  void woken(short events) override {
    if ((events & POLLERR) == 0) return;
    int error = 0;
    socklen_t bytes = sizeof error;
    getsockopt(socket(), SOL_SOCKET, SO_ERROR, &error, &bytes);
  }

  Report report() override {
    tpacket_stats since_last{};
    socklen_t bytes = sizeof since_last;
    getsockopt(socket(), SOL_PACKET, PACKET_STATISTICS, &since_last, &bytes);
    return {.missed = missed_ += since_last.tp_drops};
  }

 private:
  tpacket2_hdr& slot(size_t number) const {
    const size_t place = number % kSlots;
    return *reinterpret_cast<tpacket2_hdr*>(ring_ + place / kSlotsPerBlock * kBlockBytes +
                                            place % kSlotsPerBlock * kSlotBytes);
  }

  // A veth's peer leaves checksums, and the cutting of long TCP segments, to a NIC that is not
  // there. It is usually in another namespace, so only its frames tell.
  [[gnu::cold]] void warn_of_offloads() {
    if (std::exchange(has_warned_, true)) return;
    std::cerr << "Frames come in on " + name_ +
                     " without their checksums, so TCP and UDP will not get through. Run `ethtool "
                     "-K INTERFACE tx off` at the other end of the veth or, if this is a NIC, "
                     "`ethtool -K " +
                     name_ + " gro off lro off` here.\n";
  }

  // The kernel has taken a VLAN tag out of the frame, and the program must see it.
  static Frame frame_in(tpacket2_hdr& head, uint32_t status) {
    uint8_t* data = reinterpret_cast<uint8_t*>(&head) + head.tp_mac;
    if ((status & TP_STATUS_VLAN_VALID) == 0) return {data, head.tp_snaplen};
    const std::array<uint16_t, 2> tag{htons(head.tp_vlan_tpid), htons(head.tp_vlan_tci)};
    data -= kTagBytes;
    std::memmove(data, data + kTagBytes, kAddressBytes);
    std::memcpy(data + kAddressBytes, tag.data(), kTagBytes);
    return {data, head.tp_snaplen + kTagBytes};
  }

  uint8_t* ring_ = nullptr;
  size_t released_ = 0;
  size_t taken_ = 0;
  uint64_t missed_ = 0;
  std::string name_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Port> open_interface_port(const std::string& interface,
                                          std::span<const int> sender_cpus) {
  auto port = std::make_unique<InterfacePort>(interface);
  if (sender_cpus.empty()) return std::make_unique<ModeratedPort>(std::move(port));
  std::vector<std::unique_ptr<Port>> senders;
  for (const int cpu : sender_cpus) {
    senders.push_back(on_own_thread(std::make_unique<Sender>(interface), cpu));
  }
  return std::make_unique<SpreadPort>(std::move(port), std::move(senders));
}

}  // namespace txtriage::fastswitch
