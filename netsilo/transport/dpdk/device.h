// DPDK's environment and its one Ethernet port, with a pair of queues for each worker.
#pragma once

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "netsilo/transport/transports.h"
#include "plumbing/file_descriptor.h"

namespace txtriage {

class DpdkDevice {
 public:
  /// DPDK can start only once in a process.
  explicit DpdkDevice(const TransportOptions& options);
  DpdkDevice(const DpdkDevice&) = delete;
  ~DpdkDevice();

  std::uint16_t port = 0;
  frame::Host host;
  rte_mempool* pool = nullptr;

  /// For each worker, its frames that the device gave to another worker's queue.
  std::vector<rte_ring*> handovers;

 private:
  void configure_port(const TransportOptions& options);

  std::vector<FileDescriptor> kernel_ports_;
};

}  // namespace txtriage
