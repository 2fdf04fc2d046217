// The C functions of libtxtriage_switch.so, which txtriage_fastswitch/native.py calls.
//
// Each returns null, or an error that is valid until the thread's next call. Those that change the
// pipeline return before the packet thread has done so. txtriage_switch_wait reports their errors.

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "fastswitch/runtime/interface_port.h"
#include "fastswitch/runtime/library_port.h"
#include "fastswitch/runtime/shared_library.h"
#include "fastswitch/runtime/socket_port.h"
#include "fastswitch/runtime/switch.h"
#include "fastswitch/runtime/threaded_port.h"

namespace txtriage::fastswitch {
namespace {

const char* error_of(const auto& work) {
  thread_local std::string error;
  try {
    work();
    return nullptr;
  } catch (const std::exception& failure) {
    error = failure.what();
    return error.c_str();
  }
}

void run(Switch* self, std::function<void()> task) {
  self->post(std::move(task));
  self->wait();
}

void attach(Switch* self, uint32_t number, const std::shared_ptr<Port>& port) {
  run(self, [&] { self->attach(number, port); });
}

template <typename T>
std::optional<T> unless_null(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

template <typename Cell>
std::span<Cell> cells_of(const char* name, std::span<Cell> all, size_t first, size_t count) {
  if (first > all.size() || count > all.size() - first) {
    throw std::invalid_argument(std::string(name) + " has fewer cells");
  }
  return all.subspan(first, count);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* txtriage_switch_built_in_digest() { return program_digest(); }

const char* txtriage_switch_start(Switch** self, int cpu) {
  return error_of([&] {
    auto started = std::make_unique<Switch>(cpu);
    started->wait();
    *self = started.release();
  });
}

const char* txtriage_switch_stop(Switch* self) {
  return error_of([&] { delete self; });
}

const char* txtriage_switch_wait(Switch* self) {
  return error_of([&] { self->wait(); });
}

const char* txtriage_switch_attach_interface(Switch* self, uint32_t port, const char* interface,
                                             const int* cpus, size_t cpu_count) {
  return error_of([&] { attach(self, port, open_interface_port(interface, {cpus, cpu_count})); });
}

// With a negative `cpu`, the library runs on the packet thread.
const char* txtriage_switch_attach_library(Switch* self, uint32_t port, const char* path,
                                           const char* config, int cpu) {
  return error_of([&] {
    auto library = open_library_port(path, config);
    attach(self, port, cpu < 0 ? std::move(library) : on_own_thread(std::move(library), cpu));
  });
}

const char* txtriage_switch_attach_socket(Switch* self, uint32_t port, int fd) {
  return error_of([&] { attach(self, port, std::make_shared<SocketPort>(FileDescriptor(fd))); });
}

// Without a library, it loads the program that was built in.
const char* txtriage_switch_load(Switch* self, const char* library) {
  return error_of([&] {
    auto* make = library == nullptr ? txtriage_new_pipeline
                                    : load_function<Pipeline*()>(library, "txtriage_new_pipeline");
    const std::shared_ptr<Pipeline> pipeline(make());
    run(self, [&] { self->load(pipeline); });
  });
}

// Without a key it sets the default action, and without an action it erases the entry. No packet
// finds the entry before its direct counter has any `count`, and its meter the `rates` or none.
const char* txtriage_switch_write_entry(Switch* self, const char* table, const Match* key,
                                        size_t key_fields, uint32_t priority, const char* action,
                                        const uint64_t* arguments, size_t argument_count,
                                        const Count* count, const MeterRates* rates) {
  return error_of([&] {
    self->post([self, priority, name = std::string(table), count = unless_null(count),
                rates = unless_null(rates), matches = std::vector(key, key + key_fields),
                call = Call{action, std::vector(arguments, arguments + argument_count)}] {
      Table& written = self->pipeline().table(name);
      if (matches.empty()) {
        written.set_default(call);
      } else if (call.action.empty()) {
        written.erase(matches, priority);
      } else {
        written.write(matches, call, priority);
        if (!written.has_resources()) return;
        DirectResources& resources = written.resources(matches, priority);
        resources.count = count.value_or(resources.count);
        resources.meter.configure(rates);
      }
    });
  });
}

// Reads or writes the direct counters of `count` entries, whose keys lie one after the other.
const char* txtriage_switch_access_direct_counters(Switch* self, const char* table, bool write,
                                                   const Match* keys, size_t key_fields,
                                                   const uint32_t* priorities, Count* cells,
                                                   size_t count) {
  return error_of([&] {
    run(self, [&] {
      Table& accessed = self->pipeline().table(table);
      for (size_t i = 0; i < count; ++i) {
        const std::vector key(keys + i * key_fields, keys + (i + 1) * key_fields);
        Count& ours = accessed.resources(key, priorities[i]).count;
        (write ? ours : cells[i]) = write ? cells[i] : ours;
      }
    });
  });
}

// Without `rates`, a meter marks everything green.
const char* txtriage_switch_write_direct_meter(Switch* self, const char* table, const Match* key,
                                               size_t key_fields, uint32_t priority,
                                               const MeterRates* rates) {
  return error_of([&] {
    self->post([self, priority, name = std::string(table),
                matches = std::vector(key, key + key_fields), rates = unless_null(rates)] {
      self->pipeline().table(name).resources(matches, priority).meter.configure(rates);
    });
  });
}

const char* txtriage_switch_write_meter(Switch* self, const char* meter, size_t first, size_t count,
                                        const MeterRates* rates) {
  return error_of([&] {
    self->post([self, first, count, name = std::string(meter), rates = unless_null(rates)] {
      for (Meter& cell : cells_of(name.c_str(), self->pipeline().meter(name), first, count)) {
        cell.configure(rates);
      }
    });
  });
}

const char* txtriage_switch_write_replicas(Switch* self, bool is_clone_session, uint32_t id,
                                           const Replica* replicas, size_t count) {
  return error_of([&] {
    const auto set =
        is_clone_session ? &Pipeline::set_clone_session : &Pipeline::set_multicast_group;
    self->post([self, set, id, copy = std::vector(replicas, replicas + count)] {
      (self->pipeline().*set)(id, copy);
    });
  });
}

// Reads or writes `count` cells of a counter, starting at `first`.
const char* txtriage_switch_access_counter(Switch* self, const char* name, bool write, size_t first,
                                           Count* cells, size_t count) {
  return error_of([&] {
    run(self, [&] {
      Count* ours = cells_of(name, self->pipeline().counter(name), first, count).data();
      std::copy_n(write ? cells : ours, count, write ? ours : cells);
    });
  });
}

// Without a path, it ends the capture.
const char* txtriage_switch_capture(Switch* self, const char* path, uint64_t max_bytes) {
  return error_of([&] {
    auto capture = path != nullptr ? std::make_shared<Capture>(path, max_bytes) : nullptr;
    run(self, [&] { self->set_capture(capture); });
  });
}

const char* txtriage_switch_simulate(Switch* self, uint32_t port, const Frame* frames, size_t count,
                                     void (*emit)(uint32_t port, const uint8_t*, size_t bytes)) {
  return error_of([&] {
    Frames out;
    run(self, [&] { out = self->simulate(port, {frames, count}); });
    for (size_t i = 0; i < out.size(); ++i) {
      emit(out[i].port, out[i].bytes.data(), out[i].bytes.size());
    }
  });
}

// Without a time, the clock runs again.
const char* txtriage_switch_set_time(Switch* self, const uint64_t* now_us) {
  return error_of([&] { self->post([self, now = unless_null(now_us)] { self->set_time(now); }); });
}

const char* txtriage_switch_totals(Switch* self, SwitchTotals* totals, const uint32_t* ports,
                                   PortTotals* port_totals, size_t port_count) {
  return error_of([&] {
    run(self, [&] {
      *totals = self->totals();
      for (size_t i = 0; i < port_count; ++i) port_totals[i] = self->totals_of(ports[i]);
    });
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace txtriage::fastswitch
