// What any header on the wire is made of, ours or not.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace txtriage::wire {

using Bytes = std::span<const std::byte>;

/// An unaligned big-endian integer.
template <typename T>
class Big {
 public:
  constexpr Big() = default;
  constexpr Big(T value) : bytes_(std::bit_cast<decltype(bytes_)>(swap(value))) {}
  constexpr operator T() const { return swap(std::bit_cast<T>(bytes_)); }

 private:
  static constexpr T swap(T value) {
    if constexpr (std::endian::native == std::endian::big) return value;
    if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
    if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
    if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
  }

  std::array<std::byte, sizeof(T)> bytes_{};
};

using Big16 = Big<std::uint16_t>;
using Big32 = Big<std::uint32_t>;
using Big64 = Big<std::uint64_t>;

template <typename Layout>
Layout load(const std::byte* from) {
  Layout layout;
  std::memcpy(&layout, from, sizeof layout);
  return layout;
}

/// Writes the layouts one after another, and returns their end.
template <typename... Layouts>
std::byte* store(std::byte* to, const Layouts&... layouts) {
  ((std::memcpy(to, &layouts, sizeof layouts), to += sizeof layouts), ...);
  return to;
}

}  // namespace txtriage::wire
