#include "client-lib/sockets/steering.h"

#include <poll.h>
#include <sys/socket.h>

#include <optional>
#include <stdexcept>

#include "client-lib/sockets/udp.h"
#include "wire/connection_messages.h"
#include "wire/messages.h"

namespace txtriage::client {
namespace {

/// With 256 cores, this many ports all miss a given one once in 3,000 searches.
constexpr unsigned kMaxCandidates = 2048;
constexpr unsigned kAttempts = 10;
constexpr int kWaitMs = 200;

/// One hit could be chance, if something other than the ports picks the core.
constexpr unsigned kConfirmations = 3;

/// Whether the probe arrived on the worker's core, or nothing if it was not answered.
std::optional<bool> await_echo(int socket, const wire::Notice& probe) {
  std::array<std::byte, wire::kMaxClientDatagramBytes> buffer;
  for (pollfd watched{socket, POLLIN, 0}; poll(&watched, 1, kWaitMs) > 0;) {
    const ssize_t bytes = recv(socket, buffer.data(), buffer.size(), 0);
    const wire::Bytes datagram(buffer.data(), std::max<ssize_t>(bytes, 0));
    const auto echo = wire::parse_notice(datagram);
    if (echo && wire::kind_of(datagram) == wire::Kind::kSteeringProbe &&
        echo->nonce == probe.nonce) {
      return echo->detail == 1;
    }
  }
  return std::nullopt;
}

bool arrives_on_core(int socket, Address worker, const wire::Notice& probe) {
  std::array<std::byte, sizeof(wire::Preamble) + sizeof probe> datagram;
  wire::encode_notice(wire::Kind::kSteeringProbe, probe, datagram.data());
  const sockaddr_in to = socket_address(worker);
  for (unsigned attempt = 0; attempt < kAttempts; ++attempt) {
    sendto(socket, datagram.data(), datagram.size(), 0, reinterpret_cast<const sockaddr*>(&to),
           sizeof to);
    if (const auto on_core = await_echo(socket, probe)) return *on_core;
  }
  throw std::runtime_error("the worker on port " + std::to_string(worker.port) +
                           " answers no steering probe: check that no firewall blocks it");
}

FileDescriptor find_socket(Address worker, wire::Notice probe) {
  for (unsigned candidate = 0; candidate < kMaxCandidates; ++candidate) {
    FileDescriptor socket = bind_udp(0);
    unsigned hits = 0;
    for (; hits < kConfirmations; ++hits) {
      probe.nonce = probe.nonce + 1;
      if (!arrives_on_core(socket.get(), worker, probe)) break;
    }
    if (hits == kConfirmations) return socket;
  }
  throw std::runtime_error(
      "no source port reaches the core of the worker on port " + std::to_string(worker.port) +
      ": on the server, hash UDP ports (ethtool -N DEV rx-flow-hash udp4 sdfn), and pin a receive "
      "queue or RPS to each worker's core");
}

}  // namespace

std::vector<FileDescriptor> bind_source_ports(const std::vector<std::uint16_t>& ports,
                                              unsigned workers) {
  if (ports.size() != workers) {
    throw std::invalid_argument(std::to_string(ports.size()) + " source ports were given, and " +
                                "the server needs one for each worker: " + std::to_string(workers));
  }
  std::vector<FileDescriptor> sockets;
  for (const std::uint16_t port : ports) sockets.push_back(bind_udp(port));
  return sockets;
}

std::vector<FileDescriptor> probe_source_ports(Address server, const wire::Notice& identity,
                                               unsigned workers) {
  std::vector<FileDescriptor> sockets;
  for (unsigned worker = 0; worker < workers; ++worker) {
    sockets.push_back(
        find_socket({server.ip, static_cast<std::uint16_t>(server.port + worker)}, identity));
  }
  return sockets;
}

}  // namespace txtriage::client
