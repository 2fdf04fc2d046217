// The RDMA device and port that have the server's address.
#pragma once

#include <cstdint>

#include "netsilo/transport/rdma/verbs.h"

namespace txtriage::rdma {

struct Device {
  Owned<ibv_context> context;
  std::uint8_t port = 0;
  std::uint8_t gid_index = 0;  ///< Of the server's address, for RoCEv2.
  ibv_mtu path_mtu = IBV_MTU_256;

  unsigned path_mtu_bytes() const { return 128U << path_mtu; }
};

/// The path MTU is the port's, or less if `link_mtu` asks. Throws with one line for the user.
Device open_device(std::uint32_t ip, unsigned link_mtu);

/// RoCEv2 names an IPv4 host by its IPv4-mapped IPv6 address.
ibv_gid gid_of(std::uint32_t ip);

}  // namespace txtriage::rdma
