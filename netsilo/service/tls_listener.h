// Takes clients' TLS handshakes, and grants passes to those who belong (docs/sealing.md).
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "netsilo/server/pass_office.h"
#include "netsilo/service/tls_options.h"

namespace txtriage {

struct TlsCounts {
  std::atomic<std::uint64_t> granted = 0;
  std::atomic<std::uint64_t> denied = 0;       ///< For a certificate or a password.
  std::atomic<std::uint64_t> failed = 0;       ///< Not our protocol, broken off, or too slow.
  std::atomic<std::uint64_t> turned_away = 0;  ///< Its address had all that it may.
};

/// Each handshake has a thread, and none is a worker's.
class TlsListener {
 public:
  /// Handshakes at once. One more than the first ends the oldest, so that the slow starve nobody.
  static constexpr std::size_t kMaxHandshakes = 256;
  static constexpr std::size_t kMaxHandshakesPerAddress = 16;

  /// Takes its addresses. Throws, with one line for the user, if it cannot or a file is of no use.
  TlsListener(TlsOptions options, PassOffice& passes);
  ~TlsListener();

  /// Until then clients wait in the kernel, and get no pass that they would tire of.
  void start();

  /// Reads the certificate, its key and the CA again. If it throws, the old ones stay in use.
  void reload() { context_.reload(); }

  const TlsCounts& counts() const { return counts_; }

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Visit {
    FileDescriptor socket;
    std::uint32_t ip = 0;  ///< 0 on the Unix socket.
    Deadline deadline;
    std::atomic<bool> cut_off = false;
    std::atomic<bool> over = false;
    std::jthread thread{};

    void cut();
    void await(short events) const;
  };

  void accept_visits();
  void admit(FileDescriptor socket, std::uint32_t ip);
  void serve(Visit& visit);
  sealing::Verdict judge(const Visit& visit, const sealing::TlsStream& stream,
                         const sealing::Hello& hello);
  std::optional<std::uint64_t> authenticate(const Visit& visit, const Credentials& credentials);

  const TlsOptions options_;
  PassOffice& passes_;
  sealing::TlsContext context_;
  TlsCounts counts_;

  /// A password's hash takes a processor and megabytes, so only so many are made at once.
  std::array<std::mutex, 2> password_checks_;
  std::atomic<std::size_t> next_check_ = 0;

  const FileDescriptor tcp_;
  const FileDescriptor unix_;
  const FileDescriptor stop_;
  std::list<Visit> visits_;  ///< The oldest first. Only `acceptor_` changes it.
  std::thread acceptor_;
};

}  // namespace txtriage
