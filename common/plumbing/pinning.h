// Keeps a thread on its CPUs.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <span>
#include <string>
#include <system_error>

namespace txtriage {

/// Returns 0, or the number of the error.
inline int try_to_pin(pthread_t thread, std::span<const unsigned> cpus) {
  cpu_set_t only;
  CPU_ZERO(&only);
  for (const unsigned cpu : cpus) CPU_SET(cpu, &only);
  return pthread_setaffinity_np(thread, sizeof only, &only);
}

/// Throws std::system_error.
inline void pin(pthread_t thread, unsigned cpu) {
  if (const int error = try_to_pin(thread, {&cpu, 1})) {
    throw std::system_error(error, std::generic_category(),
                            "Cannot run on CPU " + std::to_string(cpu));
  }
}

}  // namespace txtriage
