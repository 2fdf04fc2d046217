#include "tests/simulator/controller.h"

namespace txtriage::simulator {
namespace {

constexpr unsigned kLoopPort = 510;
constexpr unsigned kFloodGroup = 64;
constexpr unsigned kReleaseReplica = 33;
constexpr unsigned kTypes = 4;

std::uint64_t number_of(const frame::Mac& mac) {
  std::uint64_t number = 0;
  for (const std::uint8_t byte : mac) number = number << 8 | byte;
  return number;
}

}  // namespace

void Controller::plan(const Policy& policy) {
  // While the server is down, what it announced stays as it was.
  const Server* const server = server_.server();
  if (server == nullptr) return;
  Premises premises{policy, server->incarnation};
  const std::vector<Connection> connections = server->connections.list(premises.connection_events);
  if (planned_ == premises) return;
  planned_ = std::move(premises);

  wanted_.clear();
  plan_plumbing();
  plan_queues(policy);
  plan_workers(policy);
  for (const Connection& connection : connections) plan_client(connection);
  find_missing();
}

void Controller::plan_plumbing() {
  wanted_[{"addresses", {}}] = {"set_addresses",
                                {number_of(kSwitch.mac), kSwitch.ip, number_of(kServer.mac),
                                 kServer.ip, kServerPort, kMaxQueues - 1}};
  for (const unsigned port : {kServerPort, kTickerPort}) wanted_[{"ports", {port}}] = {"trust", {}};
  for (unsigned port = kServerPort; port < kFirstClientPort + setup_.hosts; ++port) {
    wanted_[{"forwarding", {number_of(host_on(port).mac)}}] = {"forward", {port}};
    wanted_[{"flood", {}}].arguments.push_back(port);
  }
  wanted_[{"split", {}}] = {};
  wanted_[{"clone", {}}] = {};
}

void Controller::plan_queues(const Policy& policy) {
  for (std::uint64_t number = 0; const QueuePolicy& queue : policy.queues) {
    wanted_[{"queues", {number++}}] = {"configure",
                                       {queue.worker % setup_.workers, queue.batch_size,
                                        queue.size_class, queue.window, queue.sorted}};
  }
  for (unsigned partition = 0; partition < setup_.partitions && !policy.queues.empty();
       ++partition) {
    for (unsigned type = 0; type < kTypes; ++type) {
      wanted_[{"batches", {partition, type}}] = {"enqueue",
                                                 {(partition + type) % policy.queues.size(), type}};
    }
  }
}

void Controller::plan_workers(const Policy& policy) {
  for (unsigned worker = 0; worker < setup_.workers; ++worker) {
    if (policy.steering) wanted_[{"steering", {worker}}] = {"steer", {50000 + worker}};
    if (policy.rdma == Policy::Rdma::kOff) continue;
    const Ring ring = server_.ring(worker);
    wanted_[{"queuePairs", {worker}}] = {
        "convert",
        {ring.queue_pair, ring.remote_key, ring.address, ring.slots - 1, ring.path_mtu,
         policy.rdma == Policy::Rdma::kFull}};
  }
}

void Controller::plan_client(const Connection& connection) {
  const auto [ip, udp_port] = connection.address;
  const unsigned port = ip & 0xff;
  const Values key{connection.id, connection.connect_token};
  wanted_[{"clientPorts", key}] = {"admit", {port, ip, udp_port}};
  wanted_[{"clientAddr", key}] = {"deliver", {port, number_of(host_on(port).mac), ip, udp_port}};
}

void Controller::find_missing() {
  missing_.clear();
  for (const auto& [key, action] : wanted_) {
    const auto found = installed_.find(key);
    if (found == installed_.end() || found->second != action) missing_.push_back(key);
  }
  for (const auto& [key, action] : installed_) {
    if (!wanted_.contains(key)) missing_.push_back(key);
  }
}

void Controller::forget_installed() {
  installed_.clear();
  find_missing();
}

bool Controller::write_one(fastswitch::Pipeline& pipeline) {
  if (missing_.empty()) return false;
  std::swap(missing_[random_.below(missing_.size())], missing_.back());
  const Key key = std::move(missing_.back());
  missing_.pop_back();
  if (const auto wanted = wanted_.find(key); wanted != wanted_.end()) {
    write(pipeline, key, &(installed_[key] = wanted->second));
  } else {
    write(pipeline, key, nullptr);
    installed_.erase(key);
  }
  return true;
}

/// With no action it deletes the entry. The plumbing is never deleted.
void Controller::write(fastswitch::Pipeline& pipeline, const Key& key, const Action* action) {
  std::vector<fastswitch::Replica> replicas;
  if (key.table == "addresses") {
    pipeline.table(key.table).set_default({action->name, action->arguments});
  } else if (key.table == "clone") {
    pipeline.set_clone_session(1, {{kLoopPort, 1}});
  } else if (key.table == "flood") {
    for (const std::uint32_t port : action->arguments) replicas.push_back({port, 1});
    pipeline.set_multicast_group(kFloodGroup, replicas);
  } else if (key.table == "split") {
    replicas.push_back({kLoopPort, kReleaseReplica});
    for (unsigned count = 1; count <= wire::kMaxBatch; ++count) {
      replicas.insert(replicas.end() - 1, {kLoopPort, count});
      pipeline.set_multicast_group(count, replicas);
    }
  } else {
    std::vector<fastswitch::Match> matches;
    for (const std::uint64_t field : key.fields) matches.push_back({field});
    if (key.table == "batches") matches.resize(4, {0, 0});
    fastswitch::Table& table = pipeline.table(key.table);
    action ? table.write(matches, {action->name, action->arguments}) : table.erase(matches);
  }
}

}  // namespace txtriage::simulator
