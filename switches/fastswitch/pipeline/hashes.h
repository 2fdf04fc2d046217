// v1model's hash algorithms, over a stream of bits that is padded with zeros at the end.

#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "fastswitch/pipeline/bits.h"

namespace txtriage::fastswitch {

// The Internet checksum. It is the stream's value modulo 2^16 - 1, which divides 2^64 - 1, so
// appending bits is a rotation and an addition with end-around carry.
class Csum16 {
 public:
  void add(uint64_t value, unsigned bits) {
    sum_ = std::rotl(sum_, static_cast<int>(bits % 16)) + value;
    sum_ += sum_ < value;
    bits_ += bits;
  }

  void add_bytes(View bytes, size_t count) {
    for (; count >= 8; count -= 8, bytes += 8) add(load_word<8>(bytes), 64);
    for (; count > 0; --count) add(*bytes++, 8);
  }

  uint64_t finish() {
    add(0, -bits_ % 16);
    const auto half = static_cast<uint32_t>((sum_ + std::rotl(sum_, 32)) >> 32);
    return static_cast<uint16_t>(~((half + std::rotl(half, 16)) >> 16));
  }

 private:
  uint64_t sum_ = 0;
  unsigned bits_ = 0;
};

// A reflected CRC of up to 32 bits, eight bytes at a step. It starts from and ends with kInvert.
template <uint32_t kPolynomial, uint32_t kInvert>
class Crc {
 public:
  [[gnu::noinline]] void add(uint64_t value, unsigned bits) {
    pending_ = pending_ << bits | value;
    for (pending_bits_ += bits; pending_bits_ >= 8;) {
      pending_bits_ -= 8;
      crc_ = step(kTables[0], crc_, static_cast<uint8_t>(pending_ >> pending_bits_));
    }
  }

  [[gnu::noinline]] void add_bytes(View bytes, size_t count) {
    for (; pending_bits_ == 0 && count >= 8; count -= 8, bytes += 8) {
      const uint64_t word = __builtin_bswap64(load_word<8>(bytes)) ^ crc_;
      uint32_t crc = 0;
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i) crc ^= kTables[7 - i][word >> 8 * i & 0xff];
      crc_ = crc;
    }
    for (; count > 0; --count) add(*bytes++, 8);
  }

  uint64_t finish() {
    add(0, -pending_bits_ % 8);
    return crc_ ^ kInvert;
  }

 private:
  using ByteTable = std::array<uint32_t, 256>;

  static constexpr uint32_t step(const ByteTable& table, uint32_t crc, uint8_t byte) {
    return crc >> 8 ^ table[(crc ^ byte) & 0xff];
  }

  // Table n holds the CRC of each byte followed by n zero bytes.
  static constexpr std::array<ByteTable, 8> kTables = [] {
    std::array<ByteTable, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? kPolynomial : 0);
      tables[0][byte] = crc;
    }
    for (size_t n = 1; n < 8; ++n) {
      for (size_t byte = 0; byte < 256; ++byte) {
        const uint32_t before = tables[n - 1][byte];
        tables[n][byte] = before >> 8 ^ tables[0][before & 0xff];
      }
    }
    return tables;
  }();

  uint32_t crc_ = kInvert;
  __uint128_t pending_ = 0;
  unsigned pending_bits_ = 0;
};

using Crc16 = Crc<0xa001, 0>;
using Crc32 = Crc<0xedb88320, 0xffffffff>;

}  // namespace txtriage::fastswitch
