#include "client-lib/client.h"

#include <cstring>
#include <optional>
#include <stdexcept>

#include "client-lib/sockets/request_queue.h"
#include "client-lib/sockets/seed.h"
#include "client-lib/sockets/socket_link.h"
#include "client-lib/sockets/steering.h"
#include "client-lib/sockets/udp.h"
#include "plumbing/clock.h"

namespace txtriage {

using namespace client;

namespace {

constexpr std::chrono::hours kForever{24};

template <typename Duration>
std::uint64_t ns_of(Duration duration) {
  return std::chrono::nanoseconds(std::clamp<Duration>(duration, {}, kForever)).count();
}

}  // namespace

class Client::State {
 public:
  explicit State(ClientOptions given)
      : options(std::move(given)),
        server{resolve_host(options.host), options.port},
        link(server),
        session({.seed = fresh_seed(),
                 .min_timeout_ns = ns_of(options.min_retry),
                 .give_up_ns = ns_of(options.timeout)},
                queue) {}

  ~State() { hang_up(session, link, monotonic_ns()); }

  void connect() {
    if (options.connections == 0) throw std::invalid_argument("a client needs a connection");
    const std::uint64_t deadline_ns = monotonic_ns() + ns_of(options.connect_timeout);
    session.resize(options.connections, monotonic_ns());
    for (turn(); session.open_count() < session.size(); turn()) {
      if (monotonic_ns() >= deadline_ns) throw std::runtime_error(why_not_connected());
      link.wait(std::min(deadline_ns, session.next_poll_ns()));
    }
  }

  void steer() {
    const unsigned workers = session.layout().workers;
    if (!options.source_ports.empty()) {
      link.steer(bind_source_ports(options.source_ports, workers));
    } else if (options.probe_source_ports) {
      const client::Connection& first = session.connection(0);
      link.steer(probe_source_ports(server, {.connection = first.id, .connect_token = first.token},
                                    workers));
    }
  }

  /// Everything but callbacks, without waiting.
  void turn() {
    const std::uint64_t now_ns = monotonic_ns();
    for (const wire::Bytes datagram : link.receive(now_ns)) session.receive(datagram, now_ns);
    session.poll(now_ns);
    queue.dispatch(session, now_ns);
    link.send(session.outbox(), now_ns);
    submitted = false;
  }

  ClientOptions options;
  Address server;
  SocketLink link;
  RequestQueue queue;
  Session session;
  bool submitted = false;  ///< Since the last turn.

 private:
  std::string why_not_connected() const {
    const std::string where = options.host + " port " + std::to_string(options.port);
    if (session.counts().refusals > 0) {
      return "the server at " + where + " is full: close other clients, or use fewer connections";
    }
    if (link.last_error() != 0) {
      return "cannot send to " + where + ": " + std::strerror(link.last_error());
    }
    return "no answer from " + where + ": check the address, and that the server is running";
  }
};

Client::Client(ClientOptions options) : state_(std::make_unique<State>(std::move(options))) {
  state_->connect();
  state_->steer();
}

Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

void Client::submit(const Request& request, Callback done) {
  const ClientOptions& options = state_->options;
  state_->session.check(request);
  if (state_->queue.waiting() >= options.max_waiting) {
    throw std::overflow_error("the limit of " + std::to_string(options.max_waiting) +
                              " waiting requests is reached: poll before submitting more");
  }
  Request filled = request;
  if (options.affinity) filled.affinity = options.affinity(request);
  state_->queue.push(filled, std::move(done), monotonic_ns() + ns_of(options.timeout));
  state_->submitted = true;
}

Answer Client::call(const Request& request) {
  // Shared, since another request's callback may throw and leave this one pending.
  const auto answer = std::make_shared<std::optional<Answer>>();
  submit(request, [answer](Answer given) { *answer = std::move(given); });
  while (!answer->has_value()) poll(kForever);
  return std::move(**answer);
}

std::size_t Client::poll(std::chrono::nanoseconds max_wait) {
  state_->turn();
  if (state_->queue.ended() == 0 && max_wait.count() > 0) {
    state_->link.wait(std::min(monotonic_ns() + ns_of(max_wait), state_->session.next_poll_ns()));
    state_->turn();
  }
  return state_->queue.run_callbacks();
}

void Client::drain() {
  while (pending() > 0) poll(kForever);
}

std::size_t Client::pending() const { return state_->queue.pending(); }

int Client::fd() const { return state_->link.fd(); }

std::chrono::nanoseconds Client::poll_in() const {
  if (state_->submitted || state_->queue.ended() > 0) return {};
  const std::uint64_t now_ns = monotonic_ns();
  const std::uint64_t due_ns = std::min(state_->session.next_poll_ns(), state_->link.next_ns());
  return std::chrono::nanoseconds(std::max(due_ns, now_ns) - now_ns);
}

std::uint8_t Client::type(std::string_view name) const {
  const auto found = std::ranges::find(type_names(), name);
  if (found != type_names().end()) return static_cast<std::uint8_t>(found - type_names().begin());
  std::string known;
  for (const std::string& other : type_names()) known += (known.empty() ? "" : ", ") + other;
  throw std::invalid_argument("the server has no procedure '" + std::string(name) + "': " +
                              (known.empty() ? "it names none, so use numbers" : "use " + known));
}

const std::vector<std::string>& Client::type_names() const {
  return state_->session.layout().type_names;
}

std::size_t Client::partitions() const { return state_->session.layout().partitions.size(); }

void Client::inject(const Faults& faults, std::uint64_t seed) {
  state_->link.set_faults(faults, seed);
}

ClientCounts Client::counts() const {
  const SessionCounts& counts = state_->session.counts();
  return {counts.retries, counts.reconnects, state_->link.fault_counts()};
}

}  // namespace txtriage
