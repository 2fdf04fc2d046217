#include "netsilo/engine/storage/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace txtriage::engine {
namespace {

/// A group without a limit says "max". One that cannot be read is passed over, because a container
/// may be told its group's whole path and yet have that group mounted as the root.
std::size_t lowest_group_limit(const std::string& mount, std::string group, const char* file) {
  std::size_t lowest = SIZE_MAX;
  for (;; group.resize(group.rfind('/'))) {
    if (std::size_t bytes = 0; std::ifstream(mount + group + '/' + file) >> bytes) {
      lowest = std::min(lowest, bytes);
    }
    if (!group.starts_with('/')) return lowest;
  }
}

}  // namespace

std::size_t available_memory_bytes() {
  auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  // Each line is hierarchy:controllers:group. Version 2 of control groups names no controller.
  std::ifstream groups("/proc/self/cgroup");
  std::string hierarchy;
  std::string controllers;
  std::string group;
  while (std::getline(groups, hierarchy, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      // Past memory.high the kernel throttles a process that has nothing to give back.
      bytes = std::min({bytes, lowest_group_limit("/sys/fs/cgroup", group, "memory.max"),
                        lowest_group_limit("/sys/fs/cgroup", group, "memory.high")});
    } else if (controllers == "memory") {
      bytes = std::min(bytes,
                       lowest_group_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace txtriage::engine
