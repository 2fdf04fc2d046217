// Aead on Intel's IPsec library, which is many times quicker than OpenSSL for a short message.
// It refuses a processor without AES instructions, as many virtual ones are. OpenSSL serves those.

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <optional>

#include "sealing/openssl_gcm.h"

namespace txtriage::sealing {
namespace {

/// The functions that suit this processor. They keep no state, so threads can share them.
struct Functions {
  aes_gcm_pre_t expand;
  aes_gcm_enc_dec_t encrypt;
  aes_gcm_enc_dec_t decrypt;
};

const std::optional<Functions>& functions() {
  static const auto chosen = [] {
    IMB_MGR* const manager = alloc_mb_mgr(0);
    if (manager == nullptr) throw std::bad_alloc();
    init_mb_mgr_auto(manager, nullptr);
    const int error = imb_get_errno(manager);
    const Functions found{manager->gcm128_pre, manager->gcm128_enc, manager->gcm128_dec};
    free_mb_mgr(manager);
    return error == 0 ? std::optional(found) : std::nullopt;
  }();
  return chosen;
}

const std::uint8_t* octets(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}
std::uint8_t* octets(std::byte* bytes) { return reinterpret_cast<std::uint8_t*>(bytes); }

}  // namespace

Aead::Aead(const Key& key) : schedule_{} {
  static_assert(sizeof(gcm_key_data) <= sizeof schedule_ && alignof(gcm_key_data) <= alignof(Aead));
  if (const auto& ipsec = functions()) {
    ipsec->expand(key.data(), reinterpret_cast<gcm_key_data*>(schedule_.data()));
  } else {
    std::ranges::copy(key, schedule_.begin());
  }
}

void Aead::seal(const Nonce& nonce, wire::Bytes associated, wire::Bytes text,
                std::byte* out) const {
  const auto& ipsec = functions();
  if (!ipsec) return openssl_gcm::seal(schedule_.data(), nonce, associated, text, out);
  gcm_context_data context;
  ipsec->encrypt(reinterpret_cast<const gcm_key_data*>(schedule_.data()), &context, octets(out),
                 octets(text.data()), text.size(), octets(nonce.data()), octets(associated.data()),
                 associated.size(), octets(out + text.size()), kTagBytes);
}

bool Aead::open(const Nonce& nonce, wire::Bytes associated, wire::Bytes sealed,
                std::byte* out) const {
  const auto& ipsec = functions();
  if (!ipsec) return openssl_gcm::open(schedule_.data(), nonce, associated, sealed, out);
  if (sealed.size() < kTagBytes) return false;
  const std::size_t bytes = sealed.size() - kTagBytes;
  gcm_context_data context;
  // Should the library refuse the call and write no tag, this one does not match.
  std::array<std::byte, kTagBytes> tag;
  for (std::size_t index = 0; index < kTagBytes; ++index) tag[index] = ~sealed[bytes + index];
  ipsec->decrypt(reinterpret_cast<const gcm_key_data*>(schedule_.data()), &context, octets(out),
                 octets(sealed.data()), bytes, octets(nonce.data()), octets(associated.data()),
                 associated.size(), octets(tag.data()), kTagBytes);
  return CRYPTO_memcmp(tag.data(), sealed.data() + bytes, kTagBytes) == 0;
}

}  // namespace txtriage::sealing
