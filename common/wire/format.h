// The numbers and byte layouts of the wire protocol (docs/wire-protocol.md).
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace txtriage::wire {

using Bytes = std::span<const std::byte>;

inline constexpr std::uint8_t kVersion = 1;

/// Worker w listens on kPort + w, and the switch's own address on kPort.
inline constexpr std::uint16_t kPort = 7424;
inline constexpr unsigned kMaxWorkers = 256;
inline constexpr unsigned kMaxBatch = 32;

/// A request or fragment with this many bytes still fits a 1500-byte MTU.
inline constexpr std::size_t kMaxArgumentBytes = 1400;
inline constexpr std::size_t kFragmentBytes = 1400;
inline constexpr std::size_t kMaxResultBytes = std::size_t{128} * 1024;

/// How far a new request's sequence number may be ahead of its slot's last. An entry of a batch
/// has no connect token, so only its number tells it from a replay of another connection's.
inline constexpr std::uint32_t kMaxRequestAdvance = 1U << 24;
inline constexpr std::uint32_t kMaxEntryAdvanceWindows = 4;

/// Room for RoCE's ICRC at the end of a request.
inline constexpr std::size_t kTrailerBytes = 4;
inline constexpr std::size_t kRingSlotBytes = 2048;

/// Values of Descriptor::length that are not lengths.
inline constexpr std::uint8_t kLengthLong = 254;
inline constexpr std::uint8_t kLengthStaged = 255;

inline constexpr std::uint8_t kFlagBypass = 0x01;
inline constexpr std::uint8_t kFlagReleases = 0x02;

enum class Kind : std::uint8_t {
  kRequest = 1,
  kBatch,
  kResponses,
  kRelease,
  kTick,
  kResult,
  kFragment,
  kProbe,
  kConnect,
  kAccept,
  kClose,
  kKeepAlive,
  kSteeringProbe,
  kRefusal,
};

/// Every status but kUnknown is final for its sequence number: a copy gets the same answer.
enum class Status : std::uint8_t {
  kCommitted,
  kRolledBack,      ///< The procedure chose to abort. It may still have a result.
  kConflict,        ///< Lost to a concurrent transaction.
  kBadCall,         ///< No such procedure, or arguments that it refuses.
  kOutOfResources,  ///< The database ran out of memory or disk.
  kOverloaded,      ///< Not run. Send less, and try again under a new sequence number.
  kUnknown,         ///< The connection is gone. An earlier copy may have run.
};

enum class Refusal : std::uint8_t { kFull = 1, kNoConnection };
enum class Cause : std::uint8_t { kNone, kFull, kIdle, kReleased, kTicked };
enum class SizeClass : std::uint8_t { kSmall, kMedium, kLarge, kOversize };

/// The stride of any class but kOversize.
constexpr std::size_t stride_bytes(SizeClass size) {
  return size == SizeClass::kSmall ? 12 : size == SizeClass::kMedium ? 32 : 128;
}

/// The smallest class that holds an entry or a result, given with its descriptor or head.
constexpr SizeClass size_class_of(std::size_t bytes) {
  return static_cast<SizeClass>((bytes > stride_bytes(SizeClass::kSmall)) +
                                (bytes > stride_bytes(SizeClass::kMedium)) +
                                (bytes > stride_bytes(SizeClass::kLarge)));
}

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

struct Preamble {
  std::uint8_t version = kVersion;
  Kind kind{};
  std::uint8_t flags = 0;
  SizeClass size_class = SizeClass::kSmall;
};

struct Envelope {
  Big16 partition;
  std::uint8_t affinity = 0;
  std::uint8_t priority = 0;
  Big32 connect_token;
  Big32 checksum;
  Big16 argument_bytes;
  Big16 reserved;
};

struct Descriptor {
  Big16 connection;
  std::uint8_t type = 0;
  std::uint8_t length = 0;
  Big32 sequence;
};

struct BatchHeader {
  Big16 queue{};
  std::uint8_t count = 0;
  Cause cause = Cause::kNone;
  Big32 token{};
};

struct ResultHead {
  Big16 connection;
  Status status = Status::kCommitted;
  std::uint8_t length = 0;
  Big32 sequence;
  Big32 connect_token;
};

struct FragmentHeader {
  Big32 total_bytes;
  Big32 offset;
};

/// The body of every connection message but accept.
struct Notice {
  Big16 connection{};
  std::uint8_t detail = 0;  ///< A Refusal, or 1 if a steering probe arrived on the worker's core.
  std::uint8_t reserved = 0;
  Big32 connect_token{};
  Big64 nonce{};  ///< The client's choice. The server echoes it.
};

static_assert(sizeof(Preamble) == 4 && sizeof(Envelope) == 16 && sizeof(Descriptor) == 8);
static_assert(sizeof(BatchHeader) == 8 && sizeof(ResultHead) == 12 && sizeof(Notice) == 16);

/// The longest result that is not sent in fragments.
inline constexpr std::size_t kMaxShortResultBytes =
    stride_bytes(SizeClass::kLarge) - sizeof(ResultHead);

/// No datagram to or from a client is longer.
inline constexpr std::size_t kMaxClientDatagramBytes =
    sizeof(Preamble) + sizeof(Envelope) + sizeof(Descriptor) + kMaxArgumentBytes + kTrailerBytes;

/// No datagram at all is longer.
inline constexpr std::size_t kMaxDatagramBytes =
    sizeof(Preamble) + sizeof(BatchHeader) + kMaxBatch * stride_bytes(SizeClass::kLarge);

static_assert(kMaxClientDatagramBytes <= 1500 - 28 && kMaxClientDatagramBytes <= kRingSlotBytes);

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
