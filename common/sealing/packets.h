// Seals and opens what travels over UDP. docs/sealing.md shows that no nonce comes twice.
//
// Short arguments and results are sealed where they stand, so a switch handles them as ever. Any
// other message is wrapped: all but its preamble is sealed, behind a header.
#pragma once

#include <optional>

#include "sealing/aead.h"
#include "wire/wrapped.h"

namespace txtriage::sealing {

/// What sealing adds.
inline constexpr std::size_t kArgumentOverheadBytes = kTagBytes;
inline constexpr std::size_t kResultOverheadBytes = kTagBytes;

/// Longer arguments go in wrapped pieces, and longer results in wrapped fragments.
inline constexpr std::size_t kMaxArgumentBytes = wire::kMaxArgumentBytes - kArgumentOverheadBytes;
inline constexpr std::size_t kMaxResultBytes = wire::kFragmentBytes - kResultOverheadBytes;

/// A client replaces a connection that has used so many sequence numbers, or counted so many
/// wrapped messages in either direction.
inline constexpr std::uint32_t kWornOut = 1U << 31;

/// A server takes no number this far past a connection's first, so that none comes round again.
inline constexpr std::uint32_t kSequenceSpan = -2 * wire::kMaxRequestAdvance;

/// Keeps apart the nonces of the servers that have had a connection. It is 0 at the one that opened
/// it, and each that restores it draws another.
using Era = std::uint64_t;
inline constexpr Era kMaxEra = (Era{1} << 56) - 1;

inline constexpr std::size_t kWrapBytes = sizeof(wire::WrapHeader) + kTagBytes;

/// Room for any message, wrapped or not.
using Datagram = std::array<std::byte, wire::kLeastRoomBytes>;

static_assert(wire::kMaxClientDatagramBytes + sizeof(wire::Big32) + kWrapBytes <= sizeof(Datagram),
              "the longest accept, with its edition, fits when wrapped");

enum class Purpose : std::uint8_t { kArguments = 1, kResult, kWrapped };

inline Nonce nonce_of(Era era, Purpose purpose, std::uint32_t number) {
  return {era << 8 | static_cast<Era>(purpose), number};
}

/// The associated data of arguments and results. A result has its status for a type.
class Identity {
 public:
  Identity(const wire::RequestId& id, std::uint8_t type)
      : block_(std::uint64_t{id.connection} << 48 | std::uint64_t{type} << 40 | id.sequence, 0) {}

  wire::Bytes bytes() const { return block_.first(8); }

 private:
  Block block_;
};

/// These four return what they wrote to `out`, or nothing for a forgery.
inline wire::Bytes seal_arguments(const Aead& aead, const wire::RequestId& id, std::uint8_t type,
                                  wire::Bytes arguments, std::byte* out) {
  aead.seal(nonce_of(0, Purpose::kArguments, id.sequence), Identity(id, type).bytes(), arguments,
            out);
  return {out, arguments.size() + kArgumentOverheadBytes};
}

inline std::optional<wire::Bytes> open_arguments(const Aead& aead, const wire::RequestId& id,
                                                 std::uint8_t type, wire::Bytes sealed,
                                                 std::byte* out) {
  if (!aead.open(nonce_of(0, Purpose::kArguments, id.sequence), Identity(id, type).bytes(), sealed,
                 out)) {
    return std::nullopt;
  }
  return wire::Bytes(out, sealed.size() - kArgumentOverheadBytes);
}

/// The status does not travel: it is only associated data, and the head always says "committed".
/// A byte for it would push a row of 100 bytes out of the largest narrow class.
inline wire::Result seal_result(const Aead& aead, Era era, const wire::Result& result,
                                std::byte* out) {
  aead.seal(nonce_of(era, Purpose::kResult, result.id.sequence),
            Identity(result.id, static_cast<std::uint8_t>(result.status)).bytes(), result.bytes,
            out);
  return {result.id, wire::Status::kCommitted, {out, result.bytes.size() + kResultOverheadBytes}};
}

/// Finds the status under which the tag holds.
inline std::optional<wire::Result> open_result(const Aead& aead, Era era,
                                               const wire::Result& sealed, std::byte* out) {
  const std::size_t bytes = sealed.bytes.size() - kResultOverheadBytes;
  if (bytes > kMaxResultBytes || sealed.status != wire::Status::kCommitted) return std::nullopt;
  const Nonce nonce = nonce_of(era, Purpose::kResult, sealed.id.sequence);
  for (std::uint8_t status = 0; wire::Status{status} < wire::Status::kUnknown; ++status) {
    if (aead.open(nonce, Identity(sealed.id, status).bytes(), sealed.bytes, out)) {
      return wire::Result{sealed.id, wire::Status{status}, {out, bytes}};
    }
  }
  return std::nullopt;
}

/// Wraps the message of so many bytes at `start`, in place. Returns its new length.
std::size_t wrap(const Aead& aead, const wire::WrapHeader& header, std::byte* start,
                 std::size_t bytes);

/// Returns the message as it was before it was wrapped, or nothing for a forgery.
std::optional<wire::Bytes> unwrap(const Aead& aead, wire::Bytes datagram, Datagram& out);

}  // namespace txtriage::sealing
