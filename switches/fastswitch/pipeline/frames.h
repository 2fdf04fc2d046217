// A reusable list of frames, each with the port that it leaves by.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace txtriage::fastswitch {

using Bytes = std::span<const uint8_t>;

class Frames {
 public:
  struct Frame {
    uint32_t port;
    Bytes bytes;  // Valid until the list next changes.
  };

  size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }

  Frame operator[](size_t index) const {
    const Extent& extent = extents_[index];
    return {extent.port, {storage_.data() + extent.offset, extent.bytes}};
  }

  void clear() {
    count_ = 0;
    used_ = 0;
  }

  // Where to write the next frame, which may be up to `bytes` long.
  [[gnu::always_inline]] uint8_t* reserve(size_t bytes) {
    if (used_ + bytes > storage_.size() || count_ == extents_.size()) [[unlikely]] {
      grow(bytes);
    }
    return storage_.data() + used_;
  }

  // Adds the frame that was written there.
  [[gnu::always_inline]] void commit(uint32_t port, size_t bytes) {
    extents_[count_++] = {used_, static_cast<uint32_t>(bytes), port};
    used_ += bytes;
  }

 private:
  struct Extent {
    size_t offset;
    uint32_t bytes;
    uint32_t port;
  };

  [[gnu::noinline]] void grow(size_t bytes) {
    if (used_ + bytes > storage_.size()) storage_.resize(2 * (used_ + bytes));
    if (count_ == extents_.size()) extents_.resize(2 * count_ + 1);
  }

  std::vector<uint8_t> storage_;
  std::vector<Extent> extents_;
  size_t count_ = 0;
  size_t used_ = 0;
};

}  // namespace txtriage::fastswitch
