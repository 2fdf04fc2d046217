#include "netsilo/transport/rdma/device.h"

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>

#include "plumbing/address.h"
#include "wire/format.h"

namespace txtriage::rdma {
namespace {

/// IPv4, UDP, the base and RDMA transport headers, and the ICRC.
constexpr unsigned kWriteOverheadBytes = 20 + 8 + 12 + 16 + 4;

/// An address handle has one byte for the index.
constexpr int kUsableGids = 256;

std::optional<std::uint8_t> find_gid(ibv_context* context, unsigned port, int table_length,
                                     const ibv_gid& wanted) {
  for (int index = 0; index < std::min(table_length, kUsableGids); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port, index, &entry, 0) == 0 &&
        entry.gid_type == IBV_GID_TYPE_ROCE_V2 && std::ranges::equal(entry.gid.raw, wanted.raw)) {
      return index;
    }
  }
  return std::nullopt;
}

std::optional<Device> find_port(Owned<ibv_context> context, const ibv_gid& wanted) {
  ibv_device_attr device{};
  require(ibv_query_device(context.get(), &device), "cannot query an RDMA device");
  for (unsigned number = 1; number <= device.phys_port_cnt; ++number) {
    ibv_port_attr port{};
    require(ibv_query_port(context.get(), number, &port), "cannot query an RDMA port");
    if (const auto index = find_gid(context.get(), number, port.gid_tbl_len, wanted)) {
      return Device{std::move(context), static_cast<std::uint8_t>(number), *index, port.active_mtu};
    }
  }
  return std::nullopt;
}

}  // namespace

Device open_device(std::uint32_t ip, unsigned link_mtu) {
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  std::string others;
  for (ibv_device* const candidate : std::span(list.get(), list ? count : 0)) {
    others += (others.empty() ? "" : ", ") + std::string(ibv_get_device_name(candidate));
    Owned<ibv_context> context(ibv_open_device(candidate));
    if (!context) {
      others += " (which cannot be opened)";
    } else if (auto device = find_port(std::move(context), gid_of(ip))) {
      while (device->path_mtu_bytes() + kWriteOverheadBytes > link_mtu) {
        device->path_mtu = static_cast<ibv_mtu>(device->path_mtu - 1);
      }
      return std::move(*device);
    }
  }
  throw std::runtime_error(
      "no RDMA device has " + format_ip(ip) + " for RoCEv2; this host has " +
      (others.empty() ? "none, or lacks ibverbs-providers" : others) +
      ". Give --listen the address of a RoCE card, or add Soft-RoCE to its interface with "
      "`rdma link add rxe0 type rxe netdev INTERFACE`");
}

ibv_gid gid_of(std::uint32_t ip) {
  ibv_gid gid{};
  wire::store(reinterpret_cast<std::byte*>(&gid.raw[10]), wire::Big16{0xffff}, wire::Big32{ip});
  return gid;
}

}  // namespace txtriage::rdma
