// The C interface by which a shared library becomes a port of the embedded switch.
//
// The library exports txtriage_memory_port_open. Neither side links the other. After opening,
// every call comes from one thread of the switch, and must not block. Times are
// CLOCK_MONOTONIC in nanoseconds.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TXTRIAGE_MEMORY_PORT_VERSION 1
#define TXTRIAGE_MEMORY_PORT_NEVER UINT64_MAX

// An Ethernet frame without its checksum. The side that made the bytes owns them.
struct txtriage_frame {
  const uint8_t* data;
  size_t bytes;
};

struct txtriage_memory_port {
  void* context;

  // Gives the library the frames that the switch sent to it. They are valid during the call.
  void (*deliver)(void* context, const struct txtriage_frame* frames, size_t count,
                  uint64_t now_ns);

  // Takes up to `capacity` frames from the library and returns their number. The switch reads them
  // in place, so they must stay unchanged until the next `collect`, also across `deliver`.
  //
  // The library sets `*next_ns` to when it next wants this call: `now_ns` or less if it has more
  // to send, TXTRIAGE_MEMORY_PORT_NEVER if it has no timer. The switch also calls it after each
  // `deliver` and each wake, and may at any other time.
  size_t (*collect)(void* context, struct txtriage_frame* frames, size_t capacity, uint64_t now_ns,
                    uint64_t* next_ns);

  // The last call.
  void (*close)(void* context);

  // A non-blocking eventfd, or -1. Another thread of the library writes to it to wake a sleeping
  // switch. The switch reads it, and the library closes it.
  int wake_fd;
};

// Fills in `port` and returns 0, or writes a sentence to `error` and returns -1. `version` is the
// switch's TXTRIAGE_MEMORY_PORT_VERSION, and `config` is text that only the library interprets.
// Threads that the library starts here are not bound to the packet thread's CPU.
__attribute__((visibility("default"))) int txtriage_memory_port_open(
    int version, const char* config, struct txtriage_memory_port* port, char* error,
    size_t error_bytes);

#ifdef __cplusplus
}
#endif
