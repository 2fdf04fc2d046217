// Preloaded into NetSilo, it gives virtual devices the limits of real cards.
#include <dlfcn.h>

#include <cerrno>
#include <cstdint>

extern "C" {

/// ixgbe tells the card a buffer's room in whole KiB, and scatters a frame that is longer.
[[gnu::visibility("default")]] void* rte_pktmbuf_pool_create(const char* name, unsigned buffers,
                                                             unsigned cached, std::uint16_t own,
                                                             std::uint16_t bytes, int node) {
  constexpr unsigned kHeadroomBytes = 128;
  const auto create =
      reinterpret_cast<decltype(&rte_pktmbuf_pool_create)>(dlsym(RTLD_NEXT, __func__));
  const unsigned room = (bytes - kHeadroomBytes) / 1024 * 1024;
  return create(name, buffers, cached, own, kHeadroomBytes + room, node);
}

/// irdma's answer to a request for an unreliable connection, which is all that NetSilo asks for.
[[gnu::visibility("default")]] void* ibv_create_qp(void* /*domain*/, void* /*shape*/) {
  errno = EOPNOTSUPP;
  return nullptr;
}
}
