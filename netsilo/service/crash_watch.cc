// The handlers allocate nothing and take no lock: the crash may have come from inside malloc.
#include "netsilo/service/crash_watch.h"

#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "netsilo/database/reason.h"

namespace txtriage {
namespace {

constexpr std::size_t kSpareStackBytes = std::size_t{256} << 10;
constexpr int kMaxFrames = 32;

/// A large frame's first access may lie well past the stack's end.
constexpr std::uintptr_t kOverflowReachBytes = std::uintptr_t{1} << 20;

/// Walking a broken stack may hang, and the process must still end.
constexpr unsigned kMaxReportSeconds = 10;

struct Note {
  std::uint64_t receipt_key = 0;
  std::uint64_t identity = 0;
  std::uint32_t reason_bytes = 0;
  std::array<std::byte, kMaxReasonBytes> reason{};
};

struct Watched {
  int number;
  const char* name;
  struct sigaction before{};
};

std::array<Watched, 7> signals = {{{SIGSEGV, "SIGSEGV"},
                                   {SIGBUS, "SIGBUS"},
                                   {SIGFPE, "SIGFPE"},
                                   {SIGILL, "SIGILL"},
                                   {SIGTRAP, "SIGTRAP"},
                                   {SIGSYS, "SIGSYS"},
                                   {SIGABRT, "SIGABRT"}}};
const Catalog* watched_catalog = nullptr;
std::string watched_note_path;

thread_local const Executor* thread_executor = nullptr;
thread_local std::uintptr_t stack_end = 0;

void print(std::initializer_list<std::string_view> parts) {
  std::array<char, 512> line;
  const std::size_t size = write_line(parts, std::span(line).first(line.size() - 1));
  line[size] = '\n';
  std::ignore = write(STDERR_FILENO, line.data(), size + 1);
}

void print_backtrace() {
  std::array<void*, kMaxFrames> frames;
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), kMaxFrames), STDERR_FILENO);
}

/// It is not synced. If the power fails too, the call crashes one more server.
void leave_note(const Call& call, std::string_view procedure, std::string_view how) {
  if (call.receipt_key == Call::kNoReceipt || watched_note_path.empty()) return;
  std::array<char, kMaxReasonBytes> what;
  const std::size_t size =
      write_line({"crashed the server (", how, "). This call is not run again."}, what);
  Note note{call.receipt_key, call.identity};
  note.reason_bytes =
      write_reason(wire::Failure::kCrashed, procedure, {what.data(), size}, note.reason);
  const int file = open(watched_note_path.c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0600);
  if (file < 0 || write(file, &note, sizeof note) != sizeof note) {
    print({"netsilo: Cannot write ", watched_note_path, ", so the call may come again."});
  }
}

/// The procedure is named again at the end, since a supervisor quotes only the last lines.
void report(const Call* call, std::string_view how) {
  alarm(kMaxReportSeconds);
  if (call == nullptr) {
    print({"netsilo: Ended by ", how, ", and no procedure is to blame. Backtrace:"});
    return print_backtrace();
  }
  const std::string& procedure = watched_catalog->types[call->type].name;
  leave_note(*call, procedure, how);
  print({"netsilo: Procedure `", procedure, "` crashed (", how, "). Backtrace:"});
  print_backtrace();
  print({"netsilo: Stopping, because procedure `", procedure, "` crashed (", how, ")."});
}

const Call* running_call() {
  return thread_executor != nullptr ? thread_executor->running() : nullptr;
}

bool is_stack_overflow(const siginfo_t& info) {
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  return info.si_signo == SIGSEGV && info.si_code > 0 && address < stack_end &&
         stack_end - address <= kOverflowReachBytes;
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  const Watched& signal = *std::ranges::find(signals, number, &Watched::number);
  const bool from_outside = info->si_code <= 0 && info->si_pid != getpid();
  report(from_outside ? nullptr : running_call(),
         is_stack_overflow(*info) ? "stack overflow" : signal.name);
  // The process ends as it would have: with this signal, a core dump or a sanitizer's report.
  sigaction(number, &signal.before, nullptr);
  raise(number);
}

void on_process_exit() {
  if (const Call* call = running_call()) report(call, "exit");
}

}  // namespace

CrashWatch::CrashWatch(const Catalog& catalog, std::string note_path) {
  watched_catalog = &catalog;
  watched_note_path = std::move(note_path);
  // Its first call loads the unwinder, which a handler must not.
  void* frame = nullptr;
  backtrace(&frame, 1);

  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  // A fault in the handler then ends the process.
  for (const Watched& signal : signals) sigaddset(&action.sa_mask, signal.number);
  for (Watched& signal : signals) sigaction(signal.number, &action, &signal.before);
  std::atexit(on_process_exit);
}

CrashWatch::~CrashWatch() {
  for (const Watched& signal : signals) sigaction(signal.number, &signal.before, nullptr);
}

CrashWatch::Thread::Thread(const Executor& executor) : spare_stack_(kSpareStackBytes) {
  const stack_t spare{.ss_sp = spare_stack_.data(), .ss_flags = 0, .ss_size = spare_stack_.size()};
  sigaltstack(&spare, nullptr);

  pthread_attr_t attributes;
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  stack_end = reinterpret_cast<std::uintptr_t>(lowest);
  thread_executor = &executor;
}

CrashWatch::Thread::~Thread() {
  thread_executor = nullptr;
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&none, nullptr);
}

std::vector<Receipt> read_crash_notes(const std::string& path) {
  std::vector<Receipt> receipts;
  std::ifstream file(path, std::ios::binary);
  for (Note note; file.read(reinterpret_cast<char*>(&note), sizeof note);) {
    if (note.reason_bytes > note.reason.size()) continue;
    receipts.push_back({note.receipt_key,
                        note.identity,
                        Outcome::kBadCall,
                        {note.reason.begin(), note.reason.begin() + note.reason_bytes}});
  }
  return receipts;
}

}  // namespace txtriage
