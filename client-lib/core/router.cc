// A router's calls and datagrams. router_roster.cc keeps its roster.

#include "client-lib/core/router.h"

#include <stdexcept>

namespace txtriage::client {

Router::Router(const SessionOptions& options, SessionListener& listener, bool eager)
    : options_(options), listener_(listener), eager_(eager) {
  add_remote();
}

std::uint32_t Router::add_remote() {
  SessionOptions options = options_;
  options.server = size();
  options.seed += size() * 0x9e3779b97f4a7c15;
  remotes_.push_back(std::make_unique<Remote>(options, listener_));
  remotes_.back()->session.set_room(room_bytes_);
  return options.server;
}

void Router::aim(std::vector<Address> addresses) {
  remotes_[0]->set_addresses(std::move(addresses));
  index_sources();
}

void Router::index_sources() {
  sources_.clear();
  // An address that has passed to another server is the listed one's.
  for (const bool is_listed : {false, true}) {
    for (std::uint32_t server = 0; server < size(); ++server) {
      if (listed(server) != is_listed) continue;
      for (const Address address : remote(server).addresses()) sources_[address] = server;
    }
  }
  plain_ = !roster_ && sources_.size() == 1;
}

void Router::resize(std::uint32_t count, std::uint64_t now_ns) {
  for (std::uint32_t server = 0; server < size(); ++server) {
    if (session(server).size() > 0 || !roster_ || listed(server)) {
      session(server).resize(count, now_ns);
    }
  }
  connections_ = count;
}

void Router::check(const Request& request) const {
  if (!roster_) return front().check(request);
  if (request.partition >= partitions()) {
    throw std::invalid_argument("a request names partition " + std::to_string(request.partition) +
                                ", and the service has " + std::to_string(partitions()) +
                                ", numbered from 0");
  }
  front().check(fit(request, front_));
}

void Router::find_key(Request& request) const {
  if (!roster_ || !roster_->keyed[request.type]) return;
  if (const auto key = wire::leading_key(request.arguments)) request.slot = wire::slot_of(*key);
}

std::uint32_t Router::route(Request& request, std::uint64_t now_ns) {
  if (request.slot < wire::kSlots) request.partition = partition_of(request.slot);
  if (!roster_) return 0;
  if (request.partition >= roster_->owners.size()) return kNowhere;
  const std::uint16_t owner = roster_->owners[request.partition];
  if (owner == wire::Roster::kNobody) return kNowhere;
  return numbers_[owner] != kNowhere ? numbers_[owner] : reach(owner, now_ns);
}

Request Router::fit(Request request, std::uint32_t server) const {
  const std::size_t known = remote(server).session.layout().partitions.size();
  if (roster_ && request.partition >= known) request.partition %= known;
  return request;
}

bool Router::redirect(const Completion& completion, Request& request) const {
  if (completion.status != Status::kBadCall || !roster_) return false;
  const auto place = wire::parse_elsewhere(completion.result);
  if (!place) return false;
  request.slot = place->is_slot ? place->number : Request::kNoSlot;
  if (!place->is_slot) request.partition = place->number;
  return true;
}

void Router::receive(const Arrival& arrival, std::uint64_t now_ns) {
  if (plain_ && wire::kind_of(arrival.bytes) != wire::Kind::kRefusal) [[likely]] {
    if (arrival.from.ip == remote(0).address().ip) session(0).receive(arrival.bytes, now_ns);
    return;
  }
  // Servers may share an IP address. A worker's port is at or above its server's.
  auto source = sources_.upper_bound(arrival.from);
  if (source != sources_.begin() && std::prev(source)->first.ip == arrival.from.ip) --source;
  if (source == sources_.end() || source->first.ip != arrival.from.ip) return;
  Remote& sender = *remotes_[source->second];
  const std::size_t known = sender.addresses().size();
  sender.receive(arrival.bytes, source->first, now_ns);
  if (sender.addresses().size() != known) index_sources();
}

void Router::poll(std::uint64_t now_ns) {
  for (std::uint32_t server = 0; server < size(); ++server) {
    session(server).poll(now_ns);
    if (const auto text = session(server).take_roster()) on_roster(server, *text, now_ns);
  }
  if (roster_) look_after_servers(now_ns);
}

void Router::set_bundling(bool on) {
  options_.bundles = on;
  for (const auto& remote : remotes_) remote->session.set_bundling(on);
}

void Router::set_room(std::size_t bytes) {
  room_bytes_ = bytes;
  for (const auto& remote : remotes_) remote->session.set_room(bytes);
}

std::uint64_t Router::sum(const auto& of_remote) const {
  std::uint64_t total = 0;
  for (const auto& remote : remotes_) total += of_remote(*remote);
  return total;
}

std::uint32_t Router::in_flight() const {
  return sum([](const Remote& one) { return one.session.in_flight(); });
}

std::uint32_t Router::open_count() const {
  return sum([](const Remote& one) { return one.session.open_count(); });
}

std::uint32_t Router::connection_count() const {
  return sum([](const Remote& one) { return one.session.size(); });
}

std::size_t Router::datagrams_due() const {
  return sum([](const Remote& one) { return one.session.datagrams_due(); });
}

std::optional<PassSource::Trouble> Router::sealing_trouble() const {
  if (options_.passes) return options_.passes->trouble();
  if (counts().unsealed == 0) return std::nullopt;
  return {{kMustSeal, true}};
}

std::uint64_t Router::failovers() const {
  return sum([](const Remote& one) { return one.failovers(); });
}

SessionCounts Router::counts() const {
  SessionCounts total;
  for (const auto count :
       {&SessionCounts::retries, &SessionCounts::overloads, &SessionCounts::reconnects,
        &SessionCounts::refusals, &SessionCounts::malformed, &SessionCounts::bundles,
        &SessionCounts::forged, &SessionCounts::unsealed}) {
    total.*count = sum([&](const Remote& one) { return one.session.counts().*count; });
  }
  return total;
}

}  // namespace txtriage::client
