#include "fastswitch/runtime/library_port.h"

#include <sys/eventfd.h>

#include <array>
#include <stdexcept>

#include "fastswitch/runtime/shared_library.h"

namespace txtriage::fastswitch {
namespace {

class LibraryPort final : public Port {
 public:
  LibraryPort(const std::string& path, const std::string& config) {
    auto* open =
        load_function<decltype(txtriage_memory_port_open)>(path, "txtriage_memory_port_open");
    std::array<char, 1024> error{};
    if (open(TXTRIAGE_MEMORY_PORT_VERSION, config.c_str(), &port_, error.data(),
             error.size() - 1) != 0) {
      throw std::runtime_error(path + ": " + error.data());
    }
  }

  ~LibraryPort() override { port_.close(port_.context); }

  size_t receive(std::span<Frame, kBurstFrames> frames, uint64_t now_ns) override {
    deadline_ns_ = TXTRIAGE_MEMORY_PORT_NEVER;
    return port_.collect(port_.context, frames.data(), frames.size(), now_ns, &deadline_ns_);
  }

  size_t send(std::span<const Frame> frames, uint64_t now_ns) override {
    port_.deliver(port_.context, frames.data(), frames.size(), now_ns);
    deadline_ns_ = now_ns;
    return frames.size();
  }

  int descriptor() const override { return port_.wake_fd; }
  uint64_t deadline_ns() override { return deadline_ns_; }

  void woken(short /*events*/) override {
    eventfd_t wakes = 0;
    eventfd_read(port_.wake_fd, &wakes);
  }

 private:
  txtriage_memory_port port_{};
  uint64_t deadline_ns_ = 0;
};

}  // namespace

std::unique_ptr<Port> open_library_port(const std::string& path, const std::string& config) {
  return std::make_unique<LibraryPort>(path, config);
}

}  // namespace txtriage::fastswitch
