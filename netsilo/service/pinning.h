// Keeps a worker's thread on its CPU.
#pragma once

#include <sched.h>

#include <span>
#include <stdexcept>
#include <string>

#include "wire/pinning.h"

namespace txtriage {

inline bool pin_this_thread(unsigned cpu) { return try_to_pin(pthread_self(), cpu) == 0; }

/// Throws std::invalid_argument unless a thread can be pinned to each. Only trying tells.
inline void require_cpus(std::span<const unsigned> cpus) {
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  for (const unsigned cpu : cpus) {
    if (!pin_this_thread(cpu)) {
      throw std::invalid_argument("--cpus: this process may not run on CPU " + std::to_string(cpu) +
                                  ": lscpu lists the machine's CPUs");
    }
    sched_setaffinity(0, sizeof before, &before);
  }
}

}  // namespace txtriage
