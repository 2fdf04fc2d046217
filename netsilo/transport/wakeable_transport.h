// The two eventfds that can end a transport's wait: its own, and one that it was given.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "netsilo/transport/transport.h"
#include "plumbing/clock.h"
#include "plumbing/file_descriptor.h"

namespace txtriage {

class WakeableTransport : public Transport {
 public:
  void wake() override { eventfd_write(own_.get(), 1); }
  void wake_on(int eventfd) override { given_ = eventfd; }

 protected:
  /// The second is -1 until one is given.
  std::array<int, 2> wake_descriptors() const { return {own_.get(), given_}; }

  static void clear_wake(int eventfd) {
    eventfd_t count = 0;
    eventfd_read(eventfd, &count);
  }

  /// Whoever asks for longer is woken early, which `receive` allows.
  static timespec to_timespec(std::uint64_t timeout_ns) {
    return txtriage::to_timespec(std::min(timeout_ns, std::uint64_t{3600} * 1'000'000'000));
  }

  /// Sleeps until one of `sources` is readable, a wake or the timeout. Returns which are readable.
  template <std::size_t kCount>
  std::array<bool, kCount> wait(const std::array<int, kCount>& sources, std::uint64_t timeout_ns) {
    std::array<pollfd, kCount + 2> polled{};
    for (std::size_t index = 0; index < polled.size(); ++index) {
      polled[index] = {index < kCount ? sources[index] : wake_descriptors()[index - kCount], POLLIN,
                       0};
    }
    const timespec timeout = to_timespec(timeout_ns);
    ppoll(polled.data(), polled.size(), &timeout, nullptr);

    std::array<bool, kCount> readable{};
    for (std::size_t index = 0; index < polled.size(); ++index) {
      if (polled[index].revents == 0) continue;
      if (index < kCount) {
        readable[index] = true;
      } else {
        clear_wake(polled[index].fd);
      }
    }
    return readable;
  }

 private:
  const FileDescriptor own_{
      checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot create an eventfd")};
  int given_ = -1;
};

}  // namespace txtriage
