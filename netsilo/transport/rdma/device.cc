#include "netsilo/transport/rdma/device.h"

#include <fcntl.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "plumbing/address.h"
#include "plumbing/file_descriptor.h"
#include "wire/format.h"

namespace txtriage::rdma {
namespace {

/// IPv4, UDP, the base and RDMA transport headers, and the ICRC.
constexpr unsigned kWriteOverheadBytes = 20 + 8 + 12 + 16 + 4;

/// An address handle has one byte for the index.
constexpr int kUsableGids = 256;

std::optional<Device> find_port(Owned<ibv_context> context, std::uint32_t ip) {
  ibv_device_attr attributes{};
  require(ibv_query_device(context.get(), &attributes), "cannot query an RDMA device");
  Device device{.context = std::move(context), .ip = ip};
  for (unsigned number = 1; number <= attributes.phys_port_cnt; ++number) {
    device.port = number;
    if (!device.gid_index()) continue;
    ibv_port_attr port{};
    require(ibv_query_port(device.context.get(), number, &port), "cannot query an RDMA port");
    device.path_mtu = port.active_mtu;
    return device;
  }
  return std::nullopt;
}

/// No attribute of a device tells. irdma, bnxt_re and EFA refuse to make one.
bool has_unreliable_connections(ibv_context* context) {
  const auto domain = own(ibv_alloc_pd(context), "cannot make an RDMA protection domain");
  const auto completions =
      own(ibv_create_cq(context, 2, nullptr, nullptr, 0), "cannot make an RDMA completion queue");
  ibv_qp_init_attr shape{};
  shape.qp_type = IBV_QPT_UC;
  shape.send_cq = shape.recv_cq = completions.get();
  shape.cap = {1, 1, 1, 1, 0};
  const Owned<ibv_qp> trial(ibv_create_qp(domain.get(), &shape));
  // What fails for another reason, such as locked memory, is reported when it is needed.
  return trial || (errno != EOPNOTSUPP && errno != EINVAL && errno != ENOSYS);
}

}  // namespace

std::optional<std::uint8_t> Device::gid_index() const {
  ibv_port_attr attributes{};
  if (ibv_query_port(context.get(), port, &attributes) != 0) return std::nullopt;
  const ibv_gid wanted = gid_of(ip);
  for (int index = 0; index < std::min(attributes.gid_tbl_len, kUsableGids); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context.get(), port, index, &entry, 0) == 0 &&
        entry.gid_type == IBV_GID_TYPE_ROCE_V2 && std::ranges::equal(entry.gid.raw, wanted.raw)) {
      return index;
    }
  }
  return std::nullopt;
}

bool Device::take_gid_changes() const {
  bool changed = false;
  for (ibv_async_event event{}; ibv_get_async_event(context.get(), &event) == 0;) {
    changed |= event.event_type == IBV_EVENT_GID_CHANGE;
    ibv_ack_async_event(&event);
  }
  return changed;
}

Device open_device(std::uint32_t ip, unsigned link_mtu) {
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  std::string others;
  std::string unfit;
  for (ibv_device* const candidate : std::span(list.get(), list ? count : 0)) {
    const std::string name = ibv_get_device_name(candidate);
    others += (others.empty() ? "" : ", ") + name;
    Owned<ibv_context> context(ibv_open_device(candidate));
    if (!context) {
      others += " (which cannot be opened)";
    } else if (auto device = find_port(std::move(context), ip)) {
      if (!has_unreliable_connections(device->context.get())) {
        unfit = name;
        continue;
      }
      while (device->path_mtu_bytes() + kWriteOverheadBytes > link_mtu) {
        device->path_mtu = static_cast<ibv_mtu>(device->path_mtu - 1);
      }
      checked(fcntl(device->event_descriptor(), F_SETFL, O_NONBLOCK), "cannot watch " + name);
      return std::move(*device);
    }
  }
  if (!unfit.empty()) {
    throw std::runtime_error(
        "the RDMA device " + unfit +
        " has no unreliable-connected (UC) queue pairs, which the "
        "switch needs. Use a card that has them, such as a ConnectX, or another --transport");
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
