// The result of a bad call that is its procedure's fault: a wire::Failure, and then text.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>

#include "wire/protocol.h"

namespace txtriage {

/// The longest result that needs no fragments.
inline constexpr std::size_t kMaxReasonBytes = 116;

/// The length of the UTF-8 character that `text` starts with, or 0 if it is none or not printable.
constexpr std::size_t printable_bytes(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned first = byte(0);
  if (first < 0x80) return first >= ' ' && first != 0x7f;
  const std::size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc0 || first > 0xf4 || text.size() < length) return 0;
  char32_t code = first & (0x7fU >> length);
  for (std::size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(at) & 0x3f);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

/// Joins what fits of `parts` into one line of UTF-8, and returns its length. Any byte that does
/// not belong there becomes a space. It is safe in a signal handler.
inline std::size_t write_line(std::initializer_list<std::string_view> parts, std::span<char> room) {
  std::size_t size = 0;
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const std::size_t length = printable_bytes(rest);
      const std::string_view character = length == 0 ? " " : rest.substr(0, length);
      if (character.size() > room.size() - size) return size;
      size += character.copy(room.data() + size, character.size());
      rest.remove_prefix(character.size());
    }
  }
  return size;
}

/// `what` goes on from the procedure's name, as in "threw: no such row". Returns the length.
inline std::size_t write_reason(wire::Failure cause, std::string_view procedure,
                                std::string_view what, std::span<std::byte> room) {
  room = room.first(std::min(room.size(), kMaxReasonBytes));
  room[0] = static_cast<std::byte>(cause);
  return 1 + write_line({"Procedure `", procedure, "` ", what},
                        {reinterpret_cast<char*>(room.data()) + 1, room.size() - 1});
}

}  // namespace txtriage
