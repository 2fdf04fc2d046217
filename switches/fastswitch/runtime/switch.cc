#include "fastswitch/runtime/switch.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <stdexcept>
#include <utility>

#include "fastswitch/runtime/polling.h"
#include "plumbing/clock.h"
#include "plumbing/pinning.h"

namespace txtriage::fastswitch {
namespace {

// Output is sent when there is this much, while it is still in the first-level cache.
constexpr size_t kTransmitFrames = 64;

// So that thousands of table writes do not hold up packets for long.
constexpr size_t kTasksPerTurn = 64;

uint64_t thread_cpu_ns() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return uint64_t{1'000'000'000} * used.tv_sec + used.tv_nsec;
}

Bytes bytes_of(const Frame& frame) { return {frame.data, frame.bytes}; }

}  // namespace

Switch::Switch(int cpu)
    : started_ns_(monotonic_ns()),
      wake_(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")) {
  descriptors_.push_back({wake_.get(), POLLIN, 0});
  if (cpu >= 0) post([cpu] { pin(pthread_self(), cpu); });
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

void Switch::load(std::shared_ptr<Pipeline> pipeline) {
  pipeline_ = std::move(pipeline);
  pipeline_->set_surroundings({
      .now_us = [this] { return fixed_time_us_.value_or((monotonic_ns() - started_ns_) / 1000); },
      .backlog =
          [this](uint32_t port) {
            const Attached* attached = by_number_[port];
            return attached != nullptr ? attached->port->backlog() : 0;
          },
  });
}

Pipeline& Switch::pipeline() {
  if (!pipeline_) throw std::invalid_argument("No program is loaded");
  return *pipeline_;
}

const Frames& Switch::simulate(uint32_t port, std::span<const Frame> frames) {
  Pipeline& program = pipeline();
  simulated_.clear();
  std::vector<Bytes> burst(frames.size());
  std::ranges::transform(frames, burst.begin(), bytes_of);
  const uint64_t started_ns = thread_cpu_ns();
  // It pauses where `serve` would transmit, so that replays cover going on after that.
  for (std::span rest(burst); !rest.empty();) {
    const size_t enough = simulated_.size() + kTransmitFrames;
    rest = rest.subspan(program.process_burst(port, rest, simulated_, enough));
  }
  totals_.pipeline_ns += thread_cpu_ns() - started_ns;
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
  const auto [missed, refused, thread_busy_ns] = attached->port->report();
  const PortTotals& seen = attached->totals;
  return {seen.received, seen.sent - refused, missed, seen.send_drops + refused, thread_busy_ns};
}

void Switch::run() {
  Polling polling("packets");
  while (!stopping_) {
    const uint64_t started_ns = monotonic_ns();
    uint64_t now_ns = started_ns;
    size_t frames = 0;
    for (Attached& port : ports_) frames += serve(port, now_ns);
    if (frames > 0) {
      totals_.busy_ns += now_ns - started_ns;
      polling.count(frames, now_ns);
    }
    if (has_tasks_.load(std::memory_order_relaxed)) {
      run_tasks();
    } else if (polling.is_over(now_ns)) {
      sleep(now_ns);
    } else if (frames == 0) {
      Polling::relax();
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
  std::ranges::transform(std::span(burst).first(count), burst_.begin(), bytes_of);
  now_ns = monotonic_ns();
  for (size_t next = 0; next < count;) {
    const size_t first = next;
    const std::span rest(&burst_[first], count - first);
    next += pipeline_->process_burst(from.number, rest, out_, kTransmitFrames);
    const uint64_t processed_ns = monotonic_ns();
    totals_.pipeline_ns += processed_ns - now_ns;
    if (capture_) {
      capture_->record(from.number, Capture::Direction::kIn, {&burst[first], next - first});
    }
    transmit(processed_ns);
    now_ns = monotonic_ns();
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
  uint64_t deadline_ns = TXTRIAGE_MEMORY_PORT_NEVER;
  for (const Attached& each : ports_) deadline_ns = std::min(deadline_ns, each.port->deadline_ns());
  if (deadline_ns <= now_ns) return;
  if (capture_) capture_->flush();
  if (!Polling::sleep(descriptors_, now_ns, deadline_ns)) return;
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (descriptors_[i].revents != 0) ports_[i].port->woken(descriptors_[i].revents);
  }
  if (eventfd_t wakes = 0; descriptors_.back().revents != 0) eventfd_read(wake_.get(), &wakes);
}

}  // namespace txtriage::fastswitch
