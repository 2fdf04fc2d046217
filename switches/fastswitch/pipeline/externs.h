// Registers, counters, meters and random numbers. As in BMv2, an access past the end does nothing.

#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <random>
#include <type_traits>

#include "fastswitch/pipeline/bits.h"
#include "fastswitch/pipeline/metering.h"
#include "fastswitch/pipeline/pipeline.h"

namespace txtriage::fastswitch {

// Programs use many registers at one index. A spare cache line after each keeps those cells out of
// each other's cache sets, where sizes that are powers of two would put them.
template <typename Cell, size_t kSize>
struct alignas(kCacheLineBytes) Register {
  Cell cells[kSize];
  uint8_t spare[kCacheLineBytes];

  uint64_t read(uint64_t index, uint64_t otherwise) const {
    return index < kSize ? cells[index] : otherwise;
  }

  void write(uint64_t index, uint64_t value) {
    if (index < kSize) cells[index] = static_cast<Cell>(value);
  }
};

// The last few writes to the registers of one width, which wait here while their cells are loaded.
// Storing at once to a cell that is not in the cache would hold up every store after it.
template <size_t kBytes>
class alignas(kCacheLineBytes) HeldWrites {
 public:
  [[gnu::noinline, gnu::hot]] void add(uint8_t* cell, View value) {
    prefetch_bytes<kBytes>(cell);
    if (added_ - done_ == kMost) do_oldest();
    cells_[added_ % kMost] = cell;
    copy_bytes<kBytes>(values_[added_++ % kMost], value);
  }

  // Before any read.
  [[gnu::always_inline]] void finish() {
    if (done_ != added_) do_all();
  }

 private:
  static constexpr size_t kMost = 4;

  [[gnu::always_inline]] void do_oldest() {
    const size_t oldest = done_++ % kMost;
    copy_bytes<kBytes>(cells_[oldest], values_[oldest]);
  }

  [[gnu::noinline]] void do_all() {
    while (done_ != added_) do_oldest();
  }

  uint8_t values_[kMost][kBytes];
  uint8_t* cells_[kMost];
  size_t added_;
  size_t done_;
};

template <size_t kBytes, size_t kSize>
struct alignas(kCacheLineBytes) WideRegister {
  uint8_t cells[kSize][kBytes];
  uint8_t spare[kCacheLineBytes];

  // The cell itself, for when nothing later in this packet's way can write the register.
  [[gnu::always_inline]] View view(HeldWrites<kBytes>& held, uint64_t index, View otherwise) const {
    if (index >= kSize) return otherwise;
    prefetch_bytes<kBytes>(cells[index]);
    held.finish();
    return cells[index];
  }

  [[gnu::always_inline]] View copy(HeldWrites<kBytes>& held, uint64_t index, View otherwise,
                                   uint8_t* to) const {
    if (index >= kSize) return otherwise;
    held.finish();
    copy_bytes<kBytes>(to, cells[index]);
    return to;
  }

  [[gnu::always_inline]] void write(HeldWrites<kBytes>& held, uint64_t index, View value) {
    if (index < kSize) held.add(cells[index], value);
  }
};

template <size_t kSize>
struct Counter {
  Count cells[kSize];

  void count(uint64_t index, uint64_t bytes) {
    if (index < kSize) cells[index].add(bytes);
  }
};

template <size_t kSize>
struct Meters {
  Meter cells[kSize];

  uint64_t mark(uint64_t index, uint64_t now_us, uint64_t tokens, uint64_t otherwise) {
    return index < kSize ? cells[index].mark(now_us, tokens) : otherwise;
  }
};

// Each pipeline draws the same sequence, so that a run can be repeated.
class Random {
 public:
  uint64_t between(uint64_t lowest, uint64_t highest, uint64_t otherwise) {
    return lowest <= highest ? std::uniform_int_distribution(lowest, highest)(engine_) : otherwise;
  }

 private:
  std::mt19937_64 engine_;
};

// A T of zeros, whose pages cost nothing until they are used.
template <typename T>
class Zeroed {
  static_assert(std::is_trivial_v<T>);

 public:
  Zeroed()
      : memory_(
            mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    // Packets hit registers at random, and large ones would each cost a miss in the TLB.
    madvise(memory_, sizeof(T), MADV_HUGEPAGE);
  }
  Zeroed(const Zeroed&) = delete;
  Zeroed& operator=(const Zeroed&) = delete;
  ~Zeroed() { munmap(memory_, sizeof(T)); }

  T& operator*() const { return *static_cast<T*>(memory_); }

 private:
  void* memory_;
};

}  // namespace txtriage::fastswitch
