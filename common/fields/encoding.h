// The compact encoding of arguments, results and rows. docs/types.md specifies it.
#pragma once

#include <cstring>
#include <limits>

#include "fields/walk.h"

namespace txtriage::fields {

static_assert(std::endian::native == std::endian::little, "A double is copied as it is.");

template <Sink Out>
class CompactWriter {
 public:
  explicit CompactWriter(Out& out) : out_(out) {}

  void scalar(bool value) { varint(value ? 1 : 0); }
  void scalar(double value) { out_.add_bytes(std::as_bytes(std::span(&value, 1))); }

  template <Integer T>
  void scalar(T value) {
    const auto bits = static_cast<std::uint64_t>(value);
    varint(std::is_unsigned_v<T> ? bits : bits << 1 ^ (0 - (bits >> 63)));
  }

  void string(Bytes bytes, bool /*last*/) {
    varint(bytes.size());
    out_.add_bytes(bytes);
  }

  /// So many items must follow.
  void begin_list(std::size_t count) { varint(count); }

  void list(const auto& items, auto write_item) {
    begin_list(items.size());
    for (const auto& item : items) write_item(item);
  }

 private:
  void varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) add(std::byte(number | 0x80));
    add(std::byte(number));
  }

  void add(std::byte byte) { out_.add_bytes({&byte, 1}); }

  Out& out_;
};

class CompactReader : public Input {
 public:
  using Input::Input;

  bool scalar(bool& value) { return take_bool(value); }

  bool scalar(double& value) {
    Bytes bytes;
    if (!take(bytes, sizeof value)) return false;
    std::memcpy(&value, bytes.data(), sizeof value);
    return true;
  }

  template <Integer T>
  bool scalar(T& value) {
    std::uint64_t bits = 0;
    if (!varint(bits) || bits > std::numeric_limits<std::make_unsigned_t<T>>::max()) return false;
    value = static_cast<T>(std::is_unsigned_v<T> ? bits : bits >> 1 ^ (0 - (bits & 1)));
    return true;
  }

  bool string(Bytes& bytes, bool /*last*/) {
    std::uint64_t length = 0;
    return varint(length) && take(bytes, length);
  }

  // Every item takes a byte at least.
  bool list(auto read_item) {
    std::uint64_t count = 0;
    if (!varint(count) || count > rest_.size()) return false;
    for (; count > 0; --count) {
      if (!read_item()) return false;
    }
    return true;
  }

 private:
  // Only the shortest form is taken, so equal values have equal bytes.
  bool varint(std::uint64_t& number) {
    number = 0;
    std::uint8_t byte = 0;
    for (unsigned shift = 0; take(byte) && (shift < 63 || byte == 1); shift += 7) {
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return byte != 0 || shift == 0;
    }
    return false;
  }
};

/// Throws std::invalid_argument if a text is not UTF-8.
template <class T, Sink Out>
void encode(const T& value, Out& out) {
  CompactWriter writer(out);
  write(writer, value, true);
}

template <class T>
std::string encode(const T& value) {
  std::string encoded;
  StringSink sink{encoded};
  encode(value, sink);
  return encoded;
}

/// Returns false unless `bytes` are exactly one T. Views in `value` point into them.
template <class T>
[[nodiscard]] bool decode(Bytes bytes, T& value) {
  CompactReader reader(bytes);
  return read(reader, value, true) && reader.at_end();
}

/// The longest encoding of a type, unless it holds a text, bytes or a list.
inline std::optional<std::size_t> most_bytes(const Type& type) {
  constexpr std::size_t kOfScalars[] = {2, 3, 5, 10, 2, 3, 5, 10, 1, 8};
  if (type.kind <= Kind::kF64) return kOfScalars[static_cast<std::size_t>(type.kind)];
  if (type.kind != Kind::kStruct && type.kind != Kind::kOptional) return std::nullopt;
  std::size_t sum = type.kind == Kind::kOptional ? 1 : 0;
  for (const Field& field : type.fields) {
    const std::optional<std::size_t> most = most_bytes(field.type);
    if (!most) return std::nullopt;
    sum += *most;
  }
  return sum;
}

}  // namespace txtriage::fields
