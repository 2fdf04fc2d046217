#include "netsilo/replication/peers/datagram_guard.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "sealing/aead.h"
#include "wire/crc32c.h"

namespace txtriage::peers {
namespace {

using wire::Bytes;

class ChecksumGuard final : public DatagramGuard {
 public:
  Bytes own_secret() const override { return {}; }
  void learn(std::uint32_t /*member_ip*/, Bytes /*secret*/) override {}
  std::size_t trailer_bytes() const override { return sizeof(wire::Big32); }

  void close(Bytes clear, std::span<std::byte> rest) override {
    const auto body = rest.first(rest.size() - trailer_bytes());
    wire::store(body.data() + body.size(), wire::Big32(wire::crc32c(body, wire::crc32c(clear))));
  }

  std::optional<Bytes> open(std::uint32_t /*member_ip*/, Bytes clear,
                            std::span<std::byte> rest) override {
    if (rest.size() < trailer_bytes()) return std::nullopt;
    const Bytes body = rest.first(rest.size() - trailer_bytes());
    const std::uint32_t stated = wire::load<wire::Big32>(body.data() + body.size());
    return stated == wire::crc32c(body, wire::crc32c(clear)) ? std::optional(body) : std::nullopt;
  }
};

/// The keys of one member's datagrams. Each seals so few that AES-GCM's limits are far off.
class KeySeries {
 public:
  using Secret = std::array<std::byte, 32>;
  Secret secret{};

  const sealing::Aead& for_datagram(std::uint64_t count) {
    const std::uint64_t number = count / kDatagramsOfAKey;
    if (number != number_) aead_ = sealing::Aead(derive(number));
    number_ = number;
    return aead_;
  }

 private:
  static constexpr std::uint64_t kDatagramsOfAKey = 1 << 20;

  sealing::Key derive(wire::Big64 number) const {
    std::array<std::byte, SHA256_DIGEST_LENGTH> digest;
    if (HMAC(EVP_sha256(), secret.data(), sizeof secret,
             reinterpret_cast<const unsigned char*>(&number), sizeof number,
             reinterpret_cast<unsigned char*>(digest.data()), nullptr) == nullptr) {
      throw std::runtime_error("OpenSSL cannot derive a key for the log");
    }
    return wire::load<sealing::Key>(digest.data());
  }

  sealing::Aead aead_;
  std::optional<std::uint64_t> number_;
};

/// Its trailer is the tag, and the count that picks the key and makes the nonce.
class SealingGuard final : public DatagramGuard {
 public:
  SealingGuard() {
    if (RAND_priv_bytes(reinterpret_cast<unsigned char*>(own_.secret.data()), sizeof own_.secret) !=
        1) {
      throw std::runtime_error("OpenSSL cannot draw a key for the log");
    }
  }

  Bytes own_secret() const override { return own_.secret; }
  std::size_t trailer_bytes() const override { return sealing::kTagBytes + sizeof(wire::Big64); }

  void learn(std::uint32_t member_ip, Bytes secret) override {
    std::ranges::copy(secret, (others_[member_ip] = {}).secret.begin());
  }

  void close(Bytes clear, std::span<std::byte> rest) override {
    const wire::Big64 count = ++sealed_;
    wire::store(rest.last(sizeof count).data(), count);
    own_.for_datagram(count).seal({count, 0}, clear, rest.first(rest.size() - trailer_bytes()),
                                  rest.data());
  }

  std::optional<Bytes> open(std::uint32_t member_ip, Bytes clear,
                            std::span<std::byte> rest) override {
    const auto keys = others_.find(member_ip);
    if (keys == others_.end() || rest.size() < trailer_bytes()) return std::nullopt;
    const auto count = wire::load<wire::Big64>(rest.last(sizeof(wire::Big64)).data());
    const Bytes sealed = rest.first(rest.size() - sizeof count);
    if (!keys->second.for_datagram(count).open({count, 0}, clear, sealed, rest.data()))
      return std::nullopt;
    return rest.first(rest.size() - trailer_bytes());
  }

 private:
  KeySeries own_;
  std::uint64_t sealed_ = 0;
  std::map<std::uint32_t, KeySeries> others_;
};

}  // namespace

std::unique_ptr<DatagramGuard> checksum_guard() { return std::make_unique<ChecksumGuard>(); }
std::unique_ptr<DatagramGuard> sealing_guard() { return std::make_unique<SealingGuard>(); }

}  // namespace txtriage::peers
