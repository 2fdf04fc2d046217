// AES-128-GCM under one key. aead_ipsec_mb.cc or aead_openssl.cc has a library do it.
#pragma once

#include <endian.h>

#include "sealing/keys.h"
#include "wire/bytes.h"

namespace txtriage::sealing {

inline constexpr std::size_t kTagBytes = 16;

/// Two big-endian numbers that reach memory in one store. The cipher reads its nonce and associated
/// data 16 bytes at a time, and waits for all earlier work if narrower stores have just written
/// them. That doubles its time for a short message.
class Block {
 public:
  Block(std::uint64_t first, std::uint64_t second) : halves_{htobe64(first), htobe64(second)} {}

  wire::Bytes first(std::size_t bytes) const {
    return std::as_bytes(std::span(this, 1)).first(bytes);
  }

 private:
  [[gnu::vector_size(16)]] std::uint64_t halves_;
};

/// Under one key, no two different messages may ever have the same.
class Nonce {
 public:
  Nonce(std::uint64_t first, std::uint32_t last) : block_(first, std::uint64_t{last} << 32) {}

  /// Its 12 bytes.
  const std::byte* data() const { return block_.first(12).data(); }

 private:
  Block block_;
};

/// It holds no pointer, and any number of threads may use it at once. `out` is where the input
/// starts, or does not overlap it.
class alignas(64) Aead {
 public:
  /// Has no key, and must be assigned to before it is used.
  Aead() = default;
  explicit Aead(const Key& key);

  /// Writes as many bytes as the text has, and then the tag.
  void seal(const Nonce& nonce, wire::Bytes associated, wire::Bytes text, std::byte* out) const;

  /// Writes the text, which is a tag shorter. If it returns false, nobody may read what it wrote.
  [[nodiscard]] bool open(const Nonce& nonce, wire::Bytes associated, wire::Bytes sealed,
                          std::byte* out) const;

  /// Starts to load what a short message needs: the round keys, and the hash key's lowest powers.
  [[gnu::always_inline]] void prefetch() const {
#pragma GCC unroll 6
    for (const std::size_t line : {0, 1, 2, 13, 14, 15}) __builtin_prefetch(&schedule_[64 * line]);
  }

 private:
  std::array<std::byte, 1024> schedule_;
};

}  // namespace txtriage::sealing
