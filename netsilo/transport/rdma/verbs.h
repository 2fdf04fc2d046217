// Owns libibverbs' objects, and turns its failures into exceptions.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

namespace txtriage::rdma {

struct Release {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* completions) const { ibv_destroy_cq(completions); }
  void operator()(ibv_qp* queue_pair) const { ibv_destroy_qp(queue_pair); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// For the verbs that return an error number.
inline void require(int error, const std::string& what) {
  if (error != 0) throw std::system_error(error, std::generic_category(), what);
}

/// For the verbs that return null and set errno.
template <typename T>
Owned<T> own(T* object, const char* what) {
  if (object != nullptr) return Owned<T>(object);
  const int error = errno;
  throw std::system_error(error, std::generic_category(), what);
}

}  // namespace txtriage::rdma
