// The management operations that every server has: status, watch, probe and configure.
#pragma once

#include "netsilo/management/steering_probes.h"
#include "netsilo/transport/transports.h"
#include "wire/management.h"

namespace txtriage {

class Operations {
 public:
  /// Make it before the workers run. It must outlive both their running and the socket.
  Operations(Server& server, const TransportOptions& transport, std::vector<Worker*> workers);

  void add_to(wire::ManagementSocket& socket);

 private:
  using Rings = std::vector<std::optional<Ring>>;

  wire::Json status() const;
  wire::Json probe(const wire::Json& request);
  void configure(const wire::Json& request);
  void watch(const wire::ManagementStream& stream) const;
  wire::Json announcement(const Rings& rings, std::uint64_t& position) const;
  Rings rings() const;

  Server& server_;
  const TransportOptions transport_;
  const std::vector<Worker*> workers_;
  SteeringProbes probes_;
};

/// Adds `check`, which reports what `find_violations` returns: a sentence for each.
void add_check(wire::ManagementSocket& socket,
               std::function<std::vector<std::string>()> find_violations);

}  // namespace txtriage
