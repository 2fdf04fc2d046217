// Stands in for the control plane, and is as careless as a controller could be.
#pragma once

#include <map>
#include <string>

#include "fastswitch/pipeline/pipeline.h"
#include "tests/simulator/server_host.h"

namespace txtriage::simulator {

struct QueuePolicy {
  unsigned worker = 0;
  unsigned batch_size = 4;
  unsigned size_class = 2;
  unsigned window = 1;  ///< 0 is fixed batching.
  unsigned sorted = 0;

  bool operator==(const QueuePolicy&) const = default;
};

struct Policy {
  /// Partition p and type t share queue (p + t) modulo their number. With none, all go direct.
  std::vector<QueuePolicy> queues{{}, {.worker = 1}};
  bool steering = true;
  enum class Rdma : std::uint8_t { kOff, kStage, kFull } rdma = Rdma::kOff;

  bool operator==(const Policy&) const = default;
};

/// It makes the writes that are missing one at a time and in random order, so every prefix of
/// every order turns up. The real controller's careful order avoids loss; safety must not need it.
class Controller {
 public:
  Controller(const Setup& setup, ServerHost& server) : setup_(setup), server_(server) {}

  /// Works out what the switch should hold, from the policy and what the server now announces.
  void plan(const Policy& policy);

  /// Makes one of the missing writes. Returns false if there is none.
  bool write_one(fastswitch::Pipeline& pipeline);

  /// The switch has lost its tables.
  void forget_installed();

 private:
  using Values = std::vector<std::uint64_t>;

  struct Key {
    std::string table;
    Values fields;
    auto operator<=>(const Key&) const = default;
  };

  struct Action {
    std::string name;
    Values arguments;
    bool operator==(const Action&) const = default;
  };

  /// All that a plan depends on.
  struct Premises {
    Policy policy;
    std::uint64_t incarnation = 0;
    std::uint64_t connection_events = 0;
    bool operator==(const Premises&) const = default;
  };

  void plan_plumbing();
  void plan_queues(const Policy& policy);
  void plan_workers(const Policy& policy);
  void plan_client(const Connection& connection);
  void find_missing();
  static void write(fastswitch::Pipeline& pipeline, const Key& key, const Action* action);

  const Setup& setup_;
  ServerHost& server_;
  Random random_{setup_.seed ^ 0xc0417};
  std::optional<Premises> planned_;
  std::map<Key, Action> wanted_;
  std::map<Key, Action> installed_;
  std::vector<Key> missing_;
};

inline constexpr unsigned kMaxQueues = 4;

}  // namespace txtriage::simulator
