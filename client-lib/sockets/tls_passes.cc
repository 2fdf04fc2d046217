#include "client-lib/sockets/tls_passes.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "sealing/stream_sockets.h"

namespace txtriage::client {
namespace {

using Answer = sealing::Verdict::Answer;

/// Nothing wakes the client for the stream's socket, so it looks this often.
constexpr std::uint64_t kStepNs = 1'000'000;
constexpr std::uint64_t kExchangePatienceNs = 5'000'000'000;

/// After a failure. The rest doubles up to the longest, which a refused credential gets at once.
constexpr std::uint64_t kShortestRestNs = 10'000'000;
constexpr std::uint64_t kLongestRestNs = 320'000'000;
constexpr std::uint64_t kRestWhenRefusedNs = 1'000'000'000;

template <typename SocketAddress>
FileDescriptor dial(int family, const SocketAddress& address) {
  FileDescriptor socket = sealing::stream_socket(family);
  const int result =
      connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  if (result != 0 && errno != EINPROGRESS) throw sealing::TlsError(std::strerror(errno));
  return socket;
}

std::string with_ip(std::string path, std::uint32_t ip) {
  constexpr std::string_view kMark = "{ip}";
  const std::size_t place = path.find(kMark);
  return place == std::string::npos ? path : path.replace(place, kMark.size(), format_ip(ip));
}

const SealingOptions& checked_options(const SealingOptions& options) {
  if (options.user.empty() != options.password.empty()) {
    throw std::invalid_argument("a user's name and a password go together: give both");
  }
  sealing::encode(sealing::Hello{1, options.user, options.password});
  sealing::unix_address(with_ip(options.socket, UINT32_MAX));
  return options;
}

}  // namespace

TlsPasses::TlsPasses(SealingOptions options, const std::string& hosts,
                     std::span<const Address> addresses)
    : options_(std::move(options)),
      first_host_(hosts.substr(0, hosts.find_first_of(",:"))),
      context_(std::make_shared<sealing::TlsContext>(
          sealing::TlsRole::kClient,
          sealing::TlsFiles{checked_options(options_).ca, options_.certificate, options_.key})) {
  if (first_host_.empty())
    throw std::invalid_argument("sealing needs the server's name or address");
  std::istringstream list(hosts);
  std::string host;
  for (const Address address : addresses) {
    std::getline(list, host, ',');
    names_[address] = host.substr(0, host.find(':'));
  }
}

TlsPasses::TlsPasses(const TlsPasses& other)
    : PassSource(other),
      options_(other.options_),
      first_host_(other.first_host_),
      context_(other.context_),
      names_(other.names_) {}

std::shared_ptr<TlsPasses> TlsPasses::fresh() const {
  return std::shared_ptr<TlsPasses>(new TlsPasses(*this));
}

PassSource::Offer TlsPasses::take(Address server, std::size_t wanted, std::uint64_t now_ns) {
  Supply& supply = servers_[server];
  if (now_ns >= supply.stale_ns) supply.passes.clear();
  if (supply.passes.empty() && now_ns >= supply.resting_until_ns) {
    fetch(server, supply, wanted, now_ns);
  }
  if (supply.passes.empty()) return {{}, std::max(supply.resting_until_ns, now_ns + kStepNs)};
  const sealing::Pass pass = supply.passes.back();
  supply.passes.pop_back();
  supply.taken.push_back(pass.id);
  return {pass};
}

void TlsPasses::discard(Address server, std::uint64_t pass_id) {
  Supply& supply = servers_[server];
  if (std::ranges::count(supply.taken, pass_id) > 0) supply.passes.clear();
}

PassSource::Trouble TlsPasses::trouble_with(Address server) const {
  const auto known = servers_.find(server);
  if (known == servers_.end()) return {};
  return known->second.trouble;
}

bool TlsPasses::just_refused(Address server, std::uint64_t now_ns) const {
  return trouble_with(server).lasting && now_ns < servers_.at(server).resting_until_ns;
}

void TlsPasses::fetch(Address server, Supply& supply, std::size_t wanted, std::uint64_t now_ns) {
  const auto fail = [&](const std::string& why, bool lasting) {
    supply.exchange.reset();
    const std::uint64_t rest_ns =
        std::min(kShortestRestNs << std::min(supply.failures++, 16U), kLongestRestNs);
    supply.resting_until_ns = now_ns + (lasting ? kRestWhenRefusedNs : rest_ns);
    trouble_ = {"cannot seal a connection to " + format_ip(server.ip) + " port " +
                    std::to_string(server.port) + ": " + why,
                lasting};
    supply.trouble = *trouble_;
  };
  try {
    if (!supply.exchange) {
      if (trouble_ && trouble_->lasting) reread_files();
      supply.exchange = begin(server, wanted, now_ns);
    }
    const auto verdict = advance(*supply.exchange, now_ns);
    if (!verdict) return;
    if (verdict->answer == Answer::kDenied) {
      return fail("the server knows no user with this certificate or password", true);
    }
    if (verdict->answer == Answer::kBusy)
      return fail("this address has too many unused passes", false);
    for (std::uint16_t index = 0; index < verdict->passes; ++index) {
      supply.passes.push_back(sealing::export_pass(supply.exchange->stream, index));
    }
    supply.taken.clear();
    supply.stale_ns = supply.exchange->began_ns + sealing::kPassLifeNs / 2;
    supply.exchange.reset();
    supply.failures = 0;
    supply.trouble = {};
    trouble_.reset();
  } catch (const sealing::CertificateError& error) {
    fail(error.what(), true);
  } catch (const std::runtime_error& error) {
    fail(std::string(error.what()) + "; check that the server runs, with --tls-certificate", false);
  }
}

TlsPasses::Exchange TlsPasses::begin(Address server, std::size_t wanted,
                                     std::uint64_t now_ns) const {
  const auto asked =
      static_cast<std::uint16_t>(std::clamp<std::size_t>(wanted, 1, sealing::kMaxPassesAtOnce));
  FileDescriptor socket =
      options_.socket.empty()
          ? dial(AF_INET, socket_address(server))
          : dial(AF_UNIX, sealing::unix_address(with_ip(options_.socket, server.ip)));
  return {sealing::TlsStream(*context_, std::move(socket), name_of(server)), now_ns, asked,
          sealing::encode(sealing::Hello{asked, options_.user, options_.password})};
}

std::optional<sealing::Verdict> TlsPasses::advance(Exchange& exchange, std::uint64_t now_ns) {
  if (now_ns - exchange.began_ns > kExchangePatienceNs) throw sealing::TlsError("TLS timed out");
  if (!exchange.stream.handshake()) return std::nullopt;
  std::vector<std::byte>& unsent = exchange.unsent;
  if (!unsent.empty()) {
    const auto written = static_cast<std::ptrdiff_t>(exchange.stream.write(unsent));
    unsent.erase(unsent.begin(), unsent.begin() + written);
  }
  sealing::read_more(exchange.stream, exchange.received);
  const auto verdict = sealing::parse_verdict(exchange.received);
  if (verdict && verdict->passes > exchange.asked) throw sealing::TlsError("too many passes came");
  return verdict;
}

/// Anyone can send a standby's advice. So where that leads, it is the first host that must answer.
std::string TlsPasses::name_of(Address server) const {
  if (!options_.server_name.empty()) return options_.server_name;
  const auto known = names_.find(server);
  return known != names_.end() ? known->second : first_host_;
}

/// They may have been renewed. If they are half written, the next try has the old ones again.
void TlsPasses::reread_files() {
  try {
    context_->reload();
  } catch (const std::invalid_argument& error) {
    trouble_->text += std::string("; and now ") + error.what();
  }
}

}  // namespace txtriage::client
