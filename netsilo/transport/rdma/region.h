// Equal slots of memory that an RDMA device may use.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "netsilo/transport/rdma/verbs.h"

namespace txtriage::rdma {

class Region {
 public:
  Region(ibv_pd* domain, std::uint32_t slots, std::uint32_t slot_bytes, unsigned access)
      : slots_(slots), slot_bytes_(slot_bytes), memory_(map(std::size_t{slots} * slot_bytes)) {
    registration_ = own(ibv_reg_mr(domain, memory_.get(), memory_.get_deleter().bytes, access),
                        "cannot lock memory for RDMA; raise `ulimit -l`, or lower --ring-slots");
  }

  std::uint32_t slots() const { return slots_; }
  std::uint32_t remote_key() const { return registration_->rkey; }
  std::byte* slot(std::uint64_t index) const { return memory_.get() + index * slot_bytes_; }

  /// Names the start of a slot in a work request.
  ibv_sge element(std::uint64_t index, std::uint32_t bytes) const {
    return {reinterpret_cast<std::uintptr_t>(slot(index)), bytes, registration_->lkey};
  }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* memory) const { munmap(memory, bytes); }
  };

  /// Whole pages, so that the device can reach nothing else.
  static std::unique_ptr<std::byte, Unmap> map(std::size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory == MAP_FAILED ? errno : 0, "cannot map memory for RDMA");
    return {static_cast<std::byte*>(memory), Unmap{bytes}};
  }

  std::uint32_t slots_;
  std::uint32_t slot_bytes_;
  std::unique_ptr<std::byte, Unmap> memory_;
  Owned<ibv_mr> registration_;
};

}  // namespace txtriage::rdma
