// Which CPUs a server's threads run on.
#pragma once

#include <sched.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "plumbing/pinning.h"

namespace txtriage {

inline bool pin_this_thread(std::span<const unsigned> cpus) {
  return try_to_pin(pthread_self(), cpus) == 0;
}

inline bool pin_this_thread(unsigned cpu) { return pin_this_thread({&cpu, 1}); }

/// Those that this thread may run on, but for `taken`.
inline std::vector<unsigned> allowed_cpus(std::span<const unsigned> taken = {}) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && std::ranges::count(taken, cpu) == 0) cpus.push_back(cpu);
  }
  return cpus;
}

/// Throws std::invalid_argument unless a thread can be pinned to each. Only trying tells.
inline void require_cpus(std::span<const unsigned> cpus, const std::string& flag = "--cpus") {
  const std::vector<unsigned> before = allowed_cpus();
  for (const unsigned cpu : cpus) {
    if (!pin_this_thread(cpu)) {
      throw std::invalid_argument(flag + ": this process may not run on CPU " +
                                  std::to_string(cpu) + ": lscpu lists the machine's CPUs");
    }
    pin_this_thread(before);
  }
}

}  // namespace txtriage
