// What YCSB's fields hold. A field's first 8 bytes, its stamp, determine the rest, so a torn or
// garbled value shows. A stamp that is signed also says which field of which record it belongs in.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "workloads/definition.h"

namespace txtriage::ycsb {

using Stamp = std::uint64_t;

/// Unknown to a client that inserts, or that names a record by its age.
using Owner = std::optional<std::uint32_t>;

inline constexpr Stamp kStampStep = 0x9e3779b97f4a7c15;

// From the top: 32 bits that mark a signed stamp, 16 that name its place, and 16 random ones.
inline constexpr Stamp kSignedMark = 0x79637362;

inline Stamp signature(std::uint32_t record, std::uint32_t field) {
  return kSignedMark << 16 | ((Stamp{record} << 8 | field) * kStampStep) >> 48;
}

inline Stamp draw_stamp(Random& random, Owner owner, std::uint32_t field) {
  const Stamp drawn = random.next();
  return owner ? signature(*owner, field) << 16 | (drawn & 0xffff) : drawn;
}

inline Stamp stamp_of(Bytes field) {
  Stamp stamp = 0;
  if (field.size() >= sizeof stamp) [[likely]] {
    std::memcpy(&stamp, field.data(), sizeof stamp);
  } else {
    std::memcpy(&stamp, field.data(), field.size());
  }
  return stamp;
}

inline void fill_field(std::span<std::byte> field, Stamp stamp) {
  for (; field.size() >= sizeof stamp; field = field.subspan(sizeof stamp), stamp += kStampStep) {
    std::memcpy(field.data(), &stamp, sizeof stamp);
  }
  std::memcpy(field.data(), &stamp, field.size());
}

inline bool is_whole(Bytes field) {
  Stamp stamp = stamp_of(field);
  for (; field.size() >= sizeof stamp; field = field.subspan(sizeof stamp), stamp += kStampStep) {
    if (stamp_of(field) != stamp) return false;
  }
  return std::memcmp(field.data(), &stamp, field.size()) == 0;
}

/// Whether the value is signed for some other place.
inline bool is_misplaced(Bytes value, Owner owner, std::uint32_t field) {
  const Stamp stamp = stamp_of(value);
  return owner && stamp >> 32 == kSignedMark && stamp >> 16 != signature(*owner, field);
}

/// The value's term in the database's checksum.
inline std::uint64_t checksum_of(Bytes value, Key key, std::uint32_t field) {
  return scramble(stamp_of(value) + (key * 257 + field) * kStampStep);
}

}  // namespace txtriage::ycsb
