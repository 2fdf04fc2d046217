#include "netsilo/service/tls_listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "netsilo/service/pinning.h"
#include "plumbing/clock.h"
#include "sealing/stream_sockets.h"

namespace txtriage {
namespace {

using Answer = sealing::Verdict::Answer;
using namespace std::chrono_literals;

template <typename SocketAddress>
FileDescriptor listen_on(FileDescriptor socket, const SocketAddress& address,
                         const std::string& name) {
  const std::string failure = "cannot listen for TLS on " + name;
  checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), failure);
  checked(listen(socket.get(), SOMAXCONN), failure);
  return socket;
}

FileDescriptor listen_on_tcp(Address address) {
  FileDescriptor socket = sealing::stream_socket(AF_INET);
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return listen_on(std::move(socket), socket_address(address),
                   format_ip(address.ip) + " TCP port " + std::to_string(address.port));
}

FileDescriptor listen_on_path(const std::string& path) {
  if (path.empty()) return {};
  const sockaddr_un address = sealing::unix_address(path);
  struct stat found{};
  const bool left_by_the_dead =
      lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode) &&
      connect(sealing::stream_socket(AF_UNIX).get(), reinterpret_cast<const sockaddr*>(&address),
              sizeof address) != 0 &&
      errno == ECONNREFUSED;
  if (left_by_the_dead) unlink(path.c_str());
  return listen_on(sealing::stream_socket(AF_UNIX), address, path);
}

}  // namespace

TlsListener::TlsListener(TlsOptions options, PassOffice& passes)
    : options_(std::move(options)),
      passes_(passes),
      context_(sealing::TlsRole::kServer, options_.files,
               !options_.files.ca.empty() && !options_.authenticate),
      tcp_(listen_on_tcp(options_.listen)),
      unix_(listen_on_path(options_.socket_path)),
      stop_(checked(eventfd(0, EFD_CLOEXEC), "eventfd")) {}

void TlsListener::start() {
  acceptor_ = std::thread([this] { accept_visits(); });
}

TlsListener::~TlsListener() {
  eventfd_write(stop_.get(), 1);
  if (acceptor_.joinable()) acceptor_.join();
  for (Visit& visit : visits_) visit.cut();
  visits_.clear();
  if (unix_.get() >= 0) unlink(options_.socket_path.c_str());
}

void TlsListener::accept_visits() {
  // The handshakes' threads inherit both.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  if (!options_.cpus.empty()) pin_this_thread(options_.cpus);

  pollfd watched[] = {{stop_.get(), POLLIN, 0}, {tcp_.get(), POLLIN, 0}, {unix_.get(), POLLIN, 0}};
  while (watched[0].revents == 0) {
    poll(watched, std::size(watched), visits_.empty() ? -1 : 100);
    visits_.remove_if([](const Visit& visit) { return visit.over.load(); });
    for (const pollfd& listening : std::span(watched).subspan(1)) {
      if (listening.revents == 0) continue;
      sockaddr_in peer{};
      socklen_t bytes = sizeof peer;
      FileDescriptor socket(accept4(listening.fd, reinterpret_cast<sockaddr*>(&peer), &bytes,
                                    SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket.get() >= 0) {
        admit(std::move(socket), peer.sin_family == AF_INET ? ntohl(peer.sin_addr.s_addr) : 0);
      } else if (errno != EAGAIN && errno != ECONNABORTED) {
        std::this_thread::sleep_for(10ms);  // Descriptors or memory have run out.
      }
    }
  }
}

void TlsListener::admit(FileDescriptor socket, std::uint32_t ip) {
  // Those that were cut off end at once, unless their password is being checked.
  if (std::cmp_greater_equal(std::ranges::count(visits_, ip, &Visit::ip),
                             kMaxHandshakesPerAddress) ||
      visits_.size() >= 2 * kMaxHandshakes) {
    ++counts_.turned_away;
    return;
  }
  const auto going = [](const Visit& visit) { return !visit.cut_off; };
  if (std::cmp_greater_equal(std::ranges::count_if(visits_, going), kMaxHandshakes)) {
    std::ranges::find_if(visits_, going)->cut();
  }
  Visit& visit = visits_.emplace_back();
  visit.socket = std::move(socket);
  visit.ip = ip;
  visit.deadline = std::chrono::steady_clock::now() + options_.timeout;
  try {
    visit.thread = std::jthread([this, &visit] { serve(visit); });
  } catch (const std::system_error&) {
    ++counts_.turned_away;
    visits_.pop_back();
  }
}

void TlsListener::Visit::cut() {
  cut_off = true;
  shutdown(socket.get(), SHUT_RDWR);
}

void TlsListener::Visit::await(short events) const {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd watched{socket.get(), events, 0};
  if (cut_off || left <= 0ms || poll(&watched, 1, static_cast<int>(left.count())) == 0) {
    throw sealing::TlsError("the handshake took too long");
  }
}

void TlsListener::serve(Visit& visit) {
  try {
    sealing::TlsStream stream(
        context_, FileDescriptor(checked(fcntl(visit.socket.get(), F_DUPFD_CLOEXEC, 0), "dup")));
    while (!stream.handshake()) visit.await(stream.events());
    std::vector<std::byte> received;
    std::optional<sealing::Hello> hello;
    while (!(hello = sealing::parse_hello(received))) {
      if (!sealing::read_more(stream, received)) visit.await(stream.events());
    }
    const std::vector<std::byte> verdict = encode(judge(visit, stream, *hello));
    for (wire::Bytes rest = verdict; !(rest = rest.subspan(stream.write(rest))).empty();) {
      visit.await(stream.events());
    }
  } catch (const sealing::CertificateError&) {
    ++counts_.denied;
  } catch (const std::exception&) {
    ++counts_.failed;
  }

  // Closing with bytes unread would reset the stream, and the client might not learn why.
  shutdown(visit.socket.get(), SHUT_WR);
  try {
    std::array<char, 4096> unread;
    do {
      visit.await(POLLIN);
    } while (read(visit.socket.get(), unread.data(), unread.size()) > 0);
  } catch (const sealing::TlsError&) {
    visit.cut();
  }
  visit.over = true;
}

sealing::Verdict TlsListener::judge(const Visit& visit, const sealing::TlsStream& stream,
                                    const sealing::Hello& hello) {
  const auto user = authenticate(visit, {stream.peer_name(), hello.user, hello.password});
  if (!user) {
    ++counts_.denied;
    return {Answer::kDenied};
  }
  std::vector<sealing::Pass> passes(hello.passes);
  for (std::uint16_t index = 0; index < hello.passes; ++index) {
    passes[index] = sealing::export_pass(stream, index);
  }
  const std::size_t granted = passes_.grant(passes, *user, visit.ip, monotonic_ns());
  ++(granted > 0 ? counts_.granted : counts_.turned_away);
  return {granted > 0 ? Answer::kGranted : Answer::kBusy, static_cast<std::uint16_t>(granted)};
}

std::optional<std::uint64_t> TlsListener::authenticate(const Visit& visit,
                                                       const Credentials& credentials) {
  if (!options_.authenticate) return 0;
  if (credentials.user.empty()) return options_.authenticate(credentials);
  const std::lock_guard turn(password_checks_[next_check_++ % password_checks_.size()]);
  visit.await(POLLOUT);  // Throws if its time ran out meanwhile.
  return options_.authenticate(credentials);
}

}  // namespace txtriage
