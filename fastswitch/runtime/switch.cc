#include "fastswitch/runtime/switch.h"

#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <stdexcept>
#include <utility>

namespace txtriage::fastswitch {
namespace {

// A wake-up costs tens of microseconds, so each frame earns the switch some time to keep polling.
// Under load it never sleeps, and a tick every millisecond keeps it awake for 2% of the time.
constexpr uint64_t kPollNsPerFrame = 20'000;
constexpr uint64_t kMaxPollNs = 500'000;

// Output is sent when there is this much, while it is still in the first-level cache.
constexpr size_t kTransmitFrames = 64;

// So that thousands of table writes do not hold up packets for long.
constexpr size_t kTasksPerTurn = 64;

constexpr uint64_t kNsPerSecond = 1'000'000'000;

uint64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

// Leaves the core to its other hardware thread for a moment, which may be running the server.
void relax() {
  for (int i = 0; i < 8; ++i) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

void bind_this_thread(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  checked(sched_setaffinity(0, sizeof cpus, &cpus), "Cannot run on CPU " + std::to_string(cpu));
}

}  // namespace

Switch::Switch(int cpu) : wake_(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")) {
  descriptors_.push_back({wake_.get(), POLLIN, 0});
  if (cpu >= 0) post([cpu] { bind_this_thread(cpu); });
  thread_ = std::thread([this] { run(); });
}

Switch::~Switch() {
  post([this] { stopping_ = true; });
  thread_.join();
}

void Switch::post(std::function<void()> task) {
  {
    const std::lock_guard lock(tasks_mutex_);
    tasks_.push_back(std::move(task));
    if (has_tasks_.exchange(true)) return;
  }
  eventfd_write(wake_.get(), 1);
}

void Switch::wait() {
  const auto done = std::make_shared<std::promise<std::exception_ptr>>();
  auto result = done->get_future();
  post([this, done] { done->set_value(std::exchange(failure_, nullptr)); });
  if (const std::exception_ptr failure = result.get()) std::rethrow_exception(failure);
}

void Switch::attach(uint32_t number, std::shared_ptr<Port> port) {
  if (number >= kDropPort || by_number_[number] != nullptr) {
    throw std::invalid_argument("Port " + std::to_string(number) + " is taken or above 510");
  }
  descriptors_.insert(descriptors_.end() - 1, {port->descriptor(), POLLIN, 0});
  by_number_[number] = &ports_.emplace_back(Attached{number, std::move(port), {}, {}});
}

Pipeline& Switch::pipeline() {
  if (!pipeline_) throw std::invalid_argument("No program is loaded");
  return *pipeline_;
}

const Frames& Switch::simulate(uint32_t port, std::span<const Frame> frames) {
  Pipeline& program = pipeline();
  simulated_.clear();
  const uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (const Frame& frame : frames) program.process(port, {frame.data, frame.bytes}, simulated_);
  totals_.pipeline_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
  return simulated_;
}

SwitchTotals Switch::totals() const {
  SwitchTotals totals = totals_;
  if (pipeline_) totals.recirculation_drops = pipeline_->recirculation_drops();
  if (capture_) {
    totals.captured = capture_->recorded();
    totals.not_captured = capture_->skipped();
  }
  return totals;
}

PortTotals Switch::totals_of(uint32_t port) {
  Attached* attached = by_number_.at(port);
  if (attached == nullptr) return {};
  attached->totals.receive_drops = attached->port->missed();
  return attached->totals;
}

void Switch::run() {
  pthread_setname_np(pthread_self(), "packets");
  prctl(PR_SET_TIMERSLACK, 1);  // Or a library's timers would be 50 microseconds late.
  uint64_t poll_until_ns = 0;
  while (!stopping_) {
    const uint64_t started_ns = clock_ns();
    uint64_t now_ns = started_ns;
    size_t frames = 0;
    for (Attached& port : ports_) frames += serve(port, now_ns);
    if (frames > 0) {
      totals_.busy_ns += now_ns - started_ns;
      poll_until_ns =
          std::min(std::max(poll_until_ns, now_ns) + frames * kPollNsPerFrame, now_ns + kMaxPollNs);
    }
    if (has_tasks_.load(std::memory_order_relaxed)) {
      run_tasks();
    } else if (now_ns >= poll_until_ns) {
      sleep(now_ns);
    } else if (frames == 0) {
      relax();
    }
  }
  ports_.clear();
}

void Switch::run_tasks() {
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(tasks_mutex_);
    for (; !tasks_.empty() && tasks.size() < kTasksPerTurn; tasks_.pop_front()) {
      tasks.push_back(std::move(tasks_.front()));
    }
    has_tasks_ = !tasks_.empty();
  }
  for (const auto& task : tasks) {
    try {
      task();
    } catch (const std::exception&) {
      if (!failure_) failure_ = std::current_exception();
    }
  }
}

// Returns the frames that it took from the port, and moves `now_ns` on if there were any.
size_t Switch::serve(Attached& from, uint64_t& now_ns) {
  std::array<Frame, kBurstFrames> burst;
  const size_t count = from.port->receive(burst, now_ns);
  if (count == 0) return 0;
  from.totals.received += count;
  if (!pipeline_) {
    totals_.no_program_drops += count;
    return count;
  }
  now_ns = clock_ns();
  for (size_t next = 0; next < count;) {
    const size_t first = next;
    for (; next < count && out_.size() < kTransmitFrames; ++next) {
      pipeline_->process(from.number, {burst[next].data, burst[next].bytes}, out_);
    }
    const uint64_t processed_ns = clock_ns();
    totals_.pipeline_ns += processed_ns - now_ns;
    if (capture_) {
      capture_->record(from.number, Capture::Direction::kIn, {&burst[first], next - first});
    }
    transmit(processed_ns);
    now_ns = clock_ns();
  }
  return count;
}

void Switch::transmit(uint64_t now_ns) {
  for (size_t i = 0; i < out_.size(); ++i) {
    const auto [number, bytes] = out_[i];
    if (Attached* to = by_number_[number]) {
      Frame& frame = to->outgoing.emplace_back();
      frame.data = bytes.data();
      frame.bytes = bytes.size();
    } else {
      ++totals_.no_port_drops;
    }
  }
  for (Attached& to : ports_) {
    if (to.outgoing.empty()) continue;
    if (capture_) capture_->record(to.number, Capture::Direction::kOut, to.outgoing);
    const size_t sent = to.port->send(to.outgoing, now_ns);
    to.totals.sent += sent;
    to.totals.send_drops += to.outgoing.size() - sent;
    to.outgoing.clear();
  }
  out_.clear();
}

void Switch::sleep(uint64_t now_ns) {
  uint64_t deadline_ns = now_ns + kNsPerSecond;
  for (const Attached& each : ports_) deadline_ns = std::min(deadline_ns, each.port->deadline_ns());
  if (deadline_ns <= now_ns + kPollNsPerFrame) return;
  if (capture_) capture_->flush();

  // Waking takes time too, so it wakes early and polls for the rest.
  const timespec timeout{0, static_cast<long>(deadline_ns - now_ns - kPollNsPerFrame)};
  if (ppoll(descriptors_.data(), descriptors_.size(), &timeout, nullptr) <= 0) return;
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (descriptors_[i].revents != 0) ports_[i].port->woken(descriptors_[i].revents);
  }
  if (eventfd_t wakes = 0; descriptors_.back().revents != 0) eventfd_read(wake_.get(), &wakes);
}

}  // namespace txtriage::fastswitch
