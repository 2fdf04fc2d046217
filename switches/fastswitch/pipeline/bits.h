// Bit fields in 64-bit words and in big-endian bytes.
//
// The generated code keeps a value of up to 64 bits in a uint64_t. A wider one is a View of bytes
// that do not change while the packet is in the pipeline, so assigning it copies a pointer.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace txtriage::fastswitch {

static_assert(std::endian::native == std::endian::little);

using View = const uint8_t*;

inline constexpr size_t kCacheLineBytes = 64;

// What a wide value is before it is assigned. The translator refuses any that is longer.
inline constexpr uint8_t kZeros[2048] = {};

constexpr uint64_t ones(unsigned bits) {
  return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
}

constexpr uint64_t get_bits(uint64_t word, unsigned shift, unsigned bits) {
  return word >> shift & ones(bits);
}

constexpr void set_bits(uint64_t& word, unsigned shift, unsigned bits, uint64_t value) {
  word = (word & ~(ones(bits) << shift)) | (value & ones(bits)) << shift;
}

constexpr uint64_t shift_left(uint64_t value, uint64_t by) { return by < 64 ? value << by : 0; }
constexpr uint64_t shift_right(uint64_t value, uint64_t by) { return by < 64 ? value >> by : 0; }

constexpr uint64_t saturating_add(uint64_t a, uint64_t b, unsigned bits) {
  return a + std::min(b, ones(bits) - a);
}

constexpr uint64_t saturating_subtract(uint64_t a, uint64_t b) { return a - std::min(a, b); }

// Unlike memcpy, this does not become a slow `rep movs` where the compiler takes a path for rare.
template <size_t kBytes>
[[gnu::always_inline]] inline void copy_bytes(uint8_t* to, View from) {
  constexpr size_t kStep = 16;
#pragma GCC unroll 16
  for (size_t at = 0; at + kStep <= kBytes; at += kStep) std::memcpy(to + at, from + at, kStep);
  constexpr size_t kDone = kBytes - kBytes % kStep;
  std::memcpy(to + kDone, from + kDone, kBytes - kDone);
}

template <size_t kBytes>
[[gnu::always_inline]] inline void prefetch_bytes(View from) {
  for (size_t at = 0; at < kBytes; at += kCacheLineBytes) __builtin_prefetch(from + at);
}

// Reads exactly kBytes bytes, in pieces that each are one load.
template <size_t kBytes>
[[gnu::always_inline]] inline uint64_t load_word(View from) {
  if constexpr (std::has_single_bit(kBytes)) {
    uint64_t word = 0;
    std::memcpy(&word, from, kBytes);
    return __builtin_bswap64(word) >> (64 - 8 * kBytes);
  } else {
    constexpr size_t kHead = std::bit_floor(kBytes);
    return load_word<kHead>(from) << 8 * (kBytes - kHead) | load_word<kBytes - kHead>(from + kHead);
  }
}

// Always stores 8 bytes, so the buffer needs that much slack.
inline constexpr size_t kStoreSlackBytes = 8;

template <size_t kBytes>
[[gnu::always_inline]] inline void store_word(uint8_t* to, uint64_t word) {
  word = __builtin_bswap64(word << (64 - 8 * kBytes));
  std::memcpy(to, &word, sizeof word);
}

// The `bits` bits (at most 64) that start `offset` bits into the bytes.
inline uint64_t load_bits(View from, size_t offset, unsigned bits) {
  const size_t end = (offset + bits + 7) / 8;
  __uint128_t window = 0;
  for (size_t i = offset / 8; i < end; ++i) window = window << 8 | from[i];
  return static_cast<uint64_t>(window >> (8 * end - offset - bits)) & ones(bits);
}

// The reverse, into bits that are zero.
inline void merge_bits(uint8_t* to, size_t offset, unsigned bits, uint64_t value) {
  const size_t end = (offset + bits + 7) / 8;
  __uint128_t window = static_cast<__uint128_t>(value) << (8 * end - offset - bits);
  for (size_t i = end; i-- > offset / 8; window >>= 8) to[i] |= static_cast<uint8_t>(window);
}

}  // namespace txtriage::fastswitch
