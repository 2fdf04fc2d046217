// Header stacks. The elements are an array in the packet. Which are valid is kept apart, so that
// starting a packet or a replica need not touch the array.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "fastswitch/pipeline/bits.h"

namespace txtriage::fastswitch {

// An index past the end names a spare element, which is never valid.
template <typename Header, size_t kSize>
struct Stack {
  Header elements[kSize + 1];

  Header& operator[](uint64_t index) { return elements[std::min<uint64_t>(index, kSize)]; }
};

template <size_t kSize>
struct StackValidity {
  static_assert(kSize <= 64);

  uint64_t mask;
  uint64_t next;  // Where the parser extracts to.

  bool has(uint64_t index) const { return index < kSize && (mask >> index & 1) != 0; }

  void set(uint64_t index, bool valid) {
    if (index < kSize) set_bits(mask, static_cast<unsigned>(index), 1, valid);
  }

  template <typename Header>
  void pop_front(Stack<Header, kSize>& stack, size_t count) {
    count = std::min(count, kSize);
    std::copy(stack.elements + count, stack.elements + kSize, stack.elements);
    mask = shift_right(mask, count);
    next = saturating_subtract(next, count);
  }

  template <typename Header>
  void push_front(Stack<Header, kSize>& stack, size_t count) {
    count = std::min(count, kSize);
    std::copy_backward(stack.elements, stack.elements + kSize - count, stack.elements + kSize);
    mask = shift_left(mask, count) & ones(kSize);
    next = std::min<uint64_t>(next + count, kSize);
  }

  template <typename Header>
  uint8_t* emit(const Stack<Header, kSize>& stack, uint8_t* to) const {
    for (uint64_t left = mask; left != 0; left &= left - 1) {
      to = stack.elements[std::countr_zero(left)].emit(to);
    }
    return to;
  }
};

}  // namespace txtriage::fastswitch
