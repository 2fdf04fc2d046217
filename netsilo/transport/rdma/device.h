// The RDMA device and port that have the server's address.
#pragma once

#include <cstdint>
#include <optional>

#include "netsilo/transport/rdma/verbs.h"

namespace txtriage::rdma {

struct Device {
  Owned<ibv_context> context;
  std::uint8_t port = 0;
  std::uint32_t ip = 0;
  ibv_mtu path_mtu = IBV_MTU_256;

  unsigned path_mtu_bytes() const { return 128U << path_mtu; }

  /// Where the port now has `ip` for RoCEv2. When an address or its link goes and returns, so does
  /// its entry, and not to a place that a queue pair still uses.
  std::optional<std::uint8_t> gid_index() const;

  /// Readable while the device has events.
  int event_descriptor() const { return context->async_fd; }

  /// Takes them all, and returns whether one said that the GIDs have changed.
  bool take_gid_changes() const;
};

/// Passes over devices without unreliable-connected queue pairs. The path MTU is the port's, or
/// less if `link_mtu` asks. Throws with one line for the user.
Device open_device(std::uint32_t ip, unsigned link_mtu);

/// RoCEv2 names an IPv4 host by its IPv4-mapped IPv6 address.
ibv_gid gid_of(std::uint32_t ip);

}  // namespace txtriage::rdma
