// The packet thread: it takes bursts from the ports, runs the pipeline and sends what comes out.
//
// Other threads never touch the pipeline or the ports. They post tasks, which run between bursts.
// So packets take no locks, and each sees a table before or after a write, never during it.
// The work behind a port can have a thread of its own: see threaded_port.h.

#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "fastswitch/pipeline/pipeline.h"
#include "fastswitch/runtime/capture.h"
#include "fastswitch/runtime/port.h"
#include "plumbing/file_descriptor.h"

namespace txtriage::fastswitch {

struct PortTotals {
  uint64_t received;
  uint64_t sent;
  uint64_t receive_drops;
  uint64_t send_drops;
  uint64_t thread_busy_ns;
};

struct SwitchTotals {
  uint64_t pipeline_ns;  // Apart from the ports and the libraries behind them.
  uint64_t busy_ns;      // With them, but without the turns that found nothing.
  uint64_t no_program_drops;
  uint64_t no_port_drops;
  uint64_t recirculation_drops;
  uint64_t captured;
  uint64_t not_captured;
};

class Switch {
 public:
  // Starts the packet thread, on `cpu` unless that is negative.
  explicit Switch(int cpu);
  ~Switch();

  // Tasks run in order. `wait` returns when all have run, and throws what the first to fail threw.
  void post(std::function<void()> task);
  void wait();

  // The rest is for tasks only.
  void attach(uint32_t number, std::shared_ptr<Port> port);
  void load(std::shared_ptr<Pipeline> pipeline);
  void set_capture(std::shared_ptr<Capture> capture) { capture_ = std::move(capture); }
  Pipeline& pipeline();

  // Runs frames as if they had come by `port`, and returns what leaves instead of sending it.
  const Frames& simulate(uint32_t port, std::span<const Frame> frames);

  // Has the program's clock stand at this time, or without one run from the switch's start.
  void set_time(std::optional<uint64_t> now_us) { fixed_time_us_ = now_us; }

  SwitchTotals totals() const;
  PortTotals totals_of(uint32_t port);

 private:
  struct Attached {
    uint32_t number;
    std::shared_ptr<Port> port;
    std::vector<Frame> outgoing;
    PortTotals totals;
  };

  void run();
  void run_tasks();
  size_t serve(Attached& from, uint64_t& now_ns);
  void transmit(uint64_t now_ns);
  void sleep(uint64_t now_ns);

  std::shared_ptr<Pipeline> pipeline_;
  std::shared_ptr<Capture> capture_;
  std::deque<Attached> ports_;
  std::array<Attached*, kDropPort + 1> by_number_{};
  std::array<Bytes, kBurstFrames> burst_;
  Frames out_;
  Frames simulated_;
  SwitchTotals totals_{};
  bool stopping_ = false;
  std::exception_ptr failure_;
  uint64_t started_ns_;
  std::optional<uint64_t> fixed_time_us_;

  std::vector<pollfd> descriptors_;  // The ports' in their order, then `wake_`.
  FileDescriptor wake_;
  std::atomic<bool> has_tasks_ = false;
  std::mutex tasks_mutex_;
  std::deque<std::function<void()>> tasks_;
  std::thread thread_;
};

}  // namespace txtriage::fastswitch
