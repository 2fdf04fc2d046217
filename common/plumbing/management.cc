#include "plumbing/management.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <atomic>
#include <list>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "plumbing/file_descriptor.h"

namespace txtriage {
namespace {

constexpr std::size_t kMaxPeers = 64;
constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;
constexpr int kMaxDepth = 32;
constexpr timeval kSendTimeout{.tv_sec = 10, .tv_usec = 0};

FileDescriptor unix_socket() {
  return FileDescriptor(
      checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot create a Unix socket"));
}

FileDescriptor listen_at(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw std::invalid_argument("the management socket's path must have 1 to 107 bytes: " + path);
  }
  path.copy(address.sun_path, path.size());
  const auto* const name = reinterpret_cast<const sockaddr*>(&address);

  struct stat file{};
  if (lstat(path.c_str(), &file) == 0) {
    if (!S_ISSOCK(file.st_mode)) {
      throw std::invalid_argument(path + " exists and is not a socket: choose another path");
    }
    if (connect(unix_socket().get(), name, sizeof address) == 0) {
      throw std::invalid_argument("another program listens on " + path +
                                  ": stop it or choose another path");
    }
    if (errno == ECONNREFUSED) unlink(path.c_str());
  }

  // Linux gives the file the mode of the unbound socket, so it is never open to others.
  FileDescriptor listening = unix_socket();
  const std::string failure = "cannot listen on " + path;
  checked(fchmod(listening.get(), 0600), failure);
  checked(bind(listening.get(), name, sizeof address), failure);
  checked(::listen(listening.get(), kMaxPeers), failure);
  return listening;
}

Json parse_request(std::string_view line) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) throw std::invalid_argument("a request may nest at most 32 deep");
    return true;
  };
  Json request = Json::parse(line, limit_depth, /*allow_exceptions=*/false);
  if (!request.is_object() || !request["op"].is_string()) {
    throw std::invalid_argument(R"(a request is one line of JSON, such as {"op": "status"})");
  }
  return request;
}

}  // namespace

bool ManagementStream::send(const Json& message) const {
  const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(fd_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) {
      shutdown(fd_, SHUT_RDWR);
      return false;
    }
    rest.remove_prefix(sent);
  }
  return true;
}

bool ManagementStream::open() const {
  pollfd hangup{.fd = fd_, .events = 0, .revents = 0};
  return poll(&hangup, 1, 0) <= 0;
}

class ManagementSocket::Listener {
 public:
  explicit Listener(std::string path) : path_(std::move(path)) {}

  ~Listener() {
    if (!acceptor_.joinable()) return;
    unlink(path_.c_str());
    closing_ = true;
    shutdown(listening_.get(), SHUT_RDWR);
    acceptor_.join();
    for (const Peer& peer : peers_) shutdown(peer.socket.get(), SHUT_RDWR);
    peers_.clear();
  }

  void add(const std::string& op, StreamHandler handler) { handlers_[op] = std::move(handler); }

  void listen() {
    listening_ = listen_at(path_);
    acceptor_ = std::thread([this] { accept_peers(); });
  }

 private:
  struct Peer {
    FileDescriptor socket;
    std::atomic<bool> gone = false;
    std::jthread thread;
  };

  void accept_peers() {
    while (!closing_) {
      FileDescriptor socket(accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      peers_.remove_if([](const Peer& peer) { return peer.gone.load(); });
      if (socket.get() < 0) {
        // Out of descriptors, most likely. Waiting lets peers leave.
        if (!closing_) poll(nullptr, 0, 10);
        continue;
      }
      setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &kSendTimeout, sizeof kSendTimeout);
      if (peers_.size() >= kMaxPeers) {
        ManagementStream(socket.get()).send({{"error", "64 peers are connected: close one"}});
        continue;
      }
      Peer& peer = peers_.emplace_back();
      peer.socket = std::move(socket);
      peer.thread = std::jthread([this, &peer] {
        converse(peer.socket.get());
        shutdown(peer.socket.get(), SHUT_RDWR);
        peer.gone = true;
      });
    }
  }

  void converse(int fd) const {
    const ManagementStream stream(fd);
    std::string unread;
    char chunk[16384];
    while (unread.size() <= kMaxLineBytes) {
      const ssize_t received = recv(fd, chunk, sizeof chunk, 0);
      if (received < 0 && errno == EINTR) continue;
      if (received <= 0) return;
      unread.append(chunk, received);
      for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos;) {
        answer(std::string_view(unread).substr(0, end), stream);
        unread.erase(0, end + 1);
      }
    }
    stream.send({{"error", "a request may have at most 1 MiB"}});
  }

  void answer(std::string_view line, const ManagementStream& stream) const {
    try {
      const Json request = parse_request(line);
      handler_for(request["op"])(request, stream);
    } catch (const Json::exception& error) {
      // The library's messages start with its own name for the error, in brackets.
      const std::string what = error.what();
      stream.send({{"error", "bad field in the request:" + what.substr(what.find(']') + 1)}});
    } catch (const std::exception& error) {
      stream.send({{"error", error.what()}});
    }
  }

  const StreamHandler& handler_for(const std::string& op) const {
    if (const auto found = handlers_.find(op); found != handlers_.end()) return found->second;
    std::string known;
    for (const auto& [name, handler] : handlers_) known += (known.empty() ? "" : ", ") + name;
    throw std::invalid_argument("unknown op '" + op + "': use one of " + known);
  }

  const std::string path_;
  std::map<std::string, StreamHandler> handlers_;
  FileDescriptor listening_;
  std::atomic<bool> closing_ = false;
  std::list<Peer> peers_;
  std::thread acceptor_;
};

ManagementSocket::ManagementSocket(std::string path)
    : listener_(std::make_unique<Listener>(std::move(path))) {}

ManagementSocket::~ManagementSocket() = default;

void ManagementSocket::on(const std::string& op, Handler handler) {
  on_stream(op, [handler = std::move(handler)](const Json& request, const auto& stream) {
    const Json answer = handler(request);
    stream.send(answer.is_null() ? Json::object() : answer);
  });
}

void ManagementSocket::on_stream(const std::string& op, StreamHandler handler) {
  listener_->add(op, std::move(handler));
}

void ManagementSocket::listen() { listener_->listen(); }

double number_in(const Json& request, const std::string& field, double fallback, double least,
                 double most) {
  const auto found = request.find(field);
  const bool given = found != request.end() && !found->is_null();
  if (!given || found->is_number()) {
    const double value = given ? found->get<double>() : fallback;
    if (value >= least && value <= most) return value;
  }
  std::ostringstream message;
  message << "'" << field << "' must be a number from " << least << " to " << most;
  throw std::invalid_argument(message.str());
}

}  // namespace txtriage
