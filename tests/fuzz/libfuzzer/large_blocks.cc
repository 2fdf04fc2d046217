// Reuses large heap blocks from one input to the next.
//
// ASan maps each large block anew and unmaps it with its shadow, and the page faults that follow
// take longer than all else that an input does. So the linker puts this in front of ASan's new and
// delete (--wrap). A block that is kept is poisoned, waits its turn as in ASan's quarantine, and
// serves only its own size, so overflows and uses after free are still reported.

#include <array>
#include <cstddef>
#include <mutex>
#include <utility>

// From <sanitizer/...>, which clang-tidy's wheel lacks.
extern "C" {
std::size_t __sanitizer_get_allocated_size(const volatile void* block);
void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);
}

void* asan_new(std::size_t bytes) asm("__real__Znwm");
void* asan_new_array(std::size_t bytes) asm("__real__Znam");
void asan_delete(void* block) asm("__real__ZdlPv");
void asan_delete_array(void* block) asm("__real__ZdaPv");

namespace {

/// With its red zones, a block of this size is too large for ASan's size classes.
constexpr std::size_t kLargeBytes = std::size_t{120} << 10;

/// A block is used again only once `kQuarantine` others have been released after it.
template <void* (*kAllocate)(std::size_t), void (*kRelease)(void*), std::size_t kQuarantine>
class Blocks {
 public:
  void* allocate(std::size_t bytes) {
    void* const kept = bytes >= kLargeBytes ? take(bytes) : nullptr;
    return kept != nullptr ? kept : kAllocate(bytes);
  }

  void release(void* block) {
    // ASan reports what is not a live block of its own.
    const std::size_t bytes = block != nullptr ? __sanitizer_get_allocated_size(block) : 0;
    if (bytes < kLargeBytes) return kRelease(block);
    // For a block that is kept already, this read is the report.
    static_cast<void>(*static_cast<volatile char*>(block));
    keep(block, bytes);
  }

 private:
  struct Kept {
    void* block = nullptr;
    std::size_t bytes = 0;
  };

  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    for (std::size_t age = kept_.size(); age > kQuarantine; --age) {
      Kept& kept = kept_[(released_ - age) % kept_.size()];
      if (kept.bytes != bytes) continue;
      __asan_unpoison_memory_region(kept.block, bytes);
      return std::exchange(kept, {}).block;
    }
    return nullptr;
  }

  void keep(void* block, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    __asan_poison_memory_region(block, bytes);
    kRelease(std::exchange(kept_[released_++ % kept_.size()], {block, bytes}).block);
  }

  std::mutex mutex_;
  std::array<Kept, 4 * kQuarantine> kept_{};
  std::size_t released_ = 0;
};

// No input frees as many large blocks of either kind, so none gets back a block that it had.
constinit Blocks<asan_new, asan_delete, 32> objects;
constinit Blocks<asan_new_array, asan_delete_array, 4> arrays;

}  // namespace

extern "C" {
void* __wrap__Znwm(std::size_t bytes) { return objects.allocate(bytes); }
void* __wrap__Znam(std::size_t bytes) { return arrays.allocate(bytes); }
void __wrap__ZdlPv(void* block) { objects.release(block); }
void __wrap__ZdaPv(void* block) { arrays.release(block); }
}
