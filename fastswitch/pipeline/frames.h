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

  size_t size() const { return extents_.size(); }
  bool empty() const { return extents_.empty(); }

  Frame operator[](size_t index) const {
    const Extent& extent = extents_[index];
    return {extent.port, {storage_.data() + extent.offset, extent.bytes}};
  }

  void clear() {
    extents_.clear();
    used_ = 0;
  }

  // Where to write the next frame, which may be up to `bytes` long.
  uint8_t* reserve(size_t bytes) {
    if (used_ + bytes > storage_.size()) [[unlikely]] {
      storage_.resize(2 * (used_ + bytes));
    }
    return storage_.data() + used_;
  }

  // Adds the frame that was written there.
  void commit(uint32_t port, size_t bytes) {
    Extent& extent = extents_.emplace_back();
    extent.offset = used_;
    extent.bytes = static_cast<uint32_t>(bytes);
    extent.port = port;
    used_ += bytes;
  }

 private:
  struct Extent {
    size_t offset;
    uint32_t bytes;
    uint32_t port;
  };

  std::vector<uint8_t> storage_;
  std::vector<Extent> extents_;
  size_t used_ = 0;
};

}  // namespace txtriage::fastswitch
