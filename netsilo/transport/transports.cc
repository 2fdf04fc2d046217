#include "netsilo/transport/transports.h"

#include <stdexcept>

namespace txtriage {
namespace {

struct TransportKind {
  const char* name;
  const char* package;                          ///< What the build needs for it.
  Transports (*open)(const TransportOptions&);  ///< Null if the build lacked that.
};

constexpr TransportKind kTransportKinds[] = {
    {"socket", "", open_socket_transports},
#ifdef TXTRIAGE_HAS_URING
    {"io_uring", "liburing-dev", open_uring_transports},
#else
    {"io_uring", "liburing-dev", nullptr},
#endif
#ifdef TXTRIAGE_HAS_DPDK
    {"dpdk", "libdpdk-dev", open_dpdk_transports},
#else
    {"dpdk", "libdpdk-dev", nullptr},
#endif
#ifdef TXTRIAGE_HAS_RDMA
    {"rdma", "libibverbs-dev", open_rdma_transports},
#else
    {"rdma", "libibverbs-dev", nullptr},
#endif
};

}  // namespace

Transports open_transports(const TransportOptions& options) {
  std::string names;
  for (const TransportKind& kind : kTransportKinds) {
    if (options.kind != kind.name) {
      names += (names.empty() ? "" : ", ") + std::string(kind.name);
    } else if (kind.open != nullptr) {
      return kind.open(options);
    } else {
      throw std::runtime_error("this build has no " + options.kind + " transport: install " +
                               kind.package + " and build again");
    }
  }
  throw std::invalid_argument("unknown transport '" + options.kind + "': use one of " + names);
}

}  // namespace txtriage
