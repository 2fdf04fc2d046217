// Carries frames from one thread to another, in order and without locks.

#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "fastswitch/pipeline/bits.h"
#include "fastswitch/runtime/port.h"
#include "plumbing/file_descriptor.h"

namespace txtriage::fastswitch {

class FrameRing {
 public:
  // For the producer: copies frames until the ring is full, and returns the rest.
  std::span<const Frame> push(std::span<const Frame> frames) {
    const size_t first = pushed_.load(std::memory_order_relaxed);
    const size_t limit = released_.load(std::memory_order_acquire) + kBytes;
    size_t at = first;
    for (; !frames.empty(); frames = frames.subspan(1)) {
      const Frame& frame = frames.front();
      if (frame.bytes > kMaxFrameBytes) {
        too_long_.fetch_add(1, std::memory_order_relaxed);
        continue;
      }
      if (at + record_bytes(frame.bytes) > limit) break;
      std::memcpy(record(at), &frame.bytes, kLengthBytes);
      std::memcpy(record(at) + kLengthBytes, frame.data, frame.bytes);
      at += record_bytes(frame.bytes);
    }
    if (at != first) {
      // With `may_sleep`: either the consumer sees these frames, or we see that it sleeps.
      pushed_ = at;
      if (sleeping_ && sleeping_.exchange(false)) wake();
    }
    return frames;
  }

  // For the consumer: returns how many of `frames` it filled. They are valid until the next call.
  size_t pop(std::span<Frame, kBurstFrames> frames) {
    if (released_.load(std::memory_order_relaxed) != popped_) {
      released_.store(popped_, std::memory_order_release);
    }
    const size_t end = pushed_.load(std::memory_order_acquire);
    size_t count = 0;
    for (; popped_ != end && count < frames.size(); ++count) {
      Frame& frame = frames[count];
      std::memcpy(&frame.bytes, record(popped_), kLengthBytes);
      frame.data = record(popped_) + kLengthBytes;
      popped_ += record_bytes(frame.bytes);
    }
    return count;
  }

  // For the consumer. If it returns true, the next frame makes the descriptor readable.
  bool may_sleep() {
    sleeping_ = true;
    return pushed_ == popped_;
  }

  int descriptor() const { return wake_.get(); }
  void wake() { eventfd_write(wake_.get(), 1); }

  void woken() {
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
  }

  // Frames that were dropped for their length.
  uint64_t too_long() const { return too_long_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t kBytes = size_t{1} << 20;
  static constexpr size_t kLengthBytes = sizeof(Frame::bytes);
  static constexpr size_t kMaxRecordBytes = kLengthBytes + kMaxFrameBytes + kCacheLineBytes;
  static_assert((kBurstFrames + 1) * kMaxRecordBytes <= kBytes,
                "A consumer that sleeps on its last burst leaves room for a frame to wake it");

  // Whole cache lines, so that the two threads never work in the same one.
  static size_t record_bytes(size_t frame_bytes) {
    return (kLengthBytes + frame_bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
  }

  uint8_t* record(size_t position) { return storage_->bytes + position % kBytes; }

  // A record that starts near the end runs on past it, and leaves as much of the start unused.
  struct alignas(kCacheLineBytes) Storage {
    uint8_t bytes[kBytes + kMaxRecordBytes];
  };

  std::unique_ptr<Storage> storage_ = std::make_unique<Storage>();
  FileDescriptor wake_{checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")};
  std::atomic<uint64_t> too_long_ = 0;

  // Positions count bytes from the start, and never wrap.
  alignas(kCacheLineBytes) std::atomic<size_t> pushed_ = 0;
  std::atomic<bool> sleeping_ = false;
  alignas(kCacheLineBytes) std::atomic<size_t> released_ = 0;
  size_t popped_ = 0;
};

}  // namespace txtriage::fastswitch
