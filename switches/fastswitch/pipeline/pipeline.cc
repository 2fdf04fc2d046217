#include "fastswitch/pipeline/pipeline.h"

#include <stdexcept>
#include <utility>

namespace txtriage::fastswitch {
namespace {

void set_group(std::vector<std::vector<Replica>>& groups, uint32_t id,
               std::vector<Replica> replicas) {
  if (id > UINT16_MAX) throw std::invalid_argument("A group's or session's id has 16 bits");
  for (const Replica& replica : replicas) {
    if (replica.port > kDropPort || replica.instance > UINT16_MAX) {
      throw std::invalid_argument("A replica's port has 9 bits, and its instance 16");
    }
  }
  if (id >= groups.size()) groups.resize(id + 1);
  groups[id] = std::move(replicas);
}

}  // namespace

Table& Pipeline::table(std::string_view name) {
  for (Table* table : tables_) {
    if (is_named(table->name(), name)) return *table;
  }
  throw std::invalid_argument("The program has no table " + std::string(name));
}

std::span<Count> Pipeline::counter(std::string_view name) {
  for (const NamedCounter& counter : counters_) {
    if (is_named(counter.name, name)) return counter.cells;
  }
  throw std::invalid_argument("The program has no counter " + std::string(name));
}

void Pipeline::set_multicast_group(uint32_t id, std::vector<Replica> replicas) {
  set_group(multicast_groups_, id, std::move(replicas));
}

void Pipeline::set_clone_session(uint32_t id, std::vector<Replica> replicas) {
  set_group(clone_sessions_, id, std::move(replicas));
}

}  // namespace txtriage::fastswitch
