// Aead where Intel's IPsec library is not installed.

#include <algorithm>

#include "sealing/openssl_gcm.h"

namespace txtriage::sealing {

Aead::Aead(const Key& key) : schedule_{} { std::ranges::copy(key, schedule_.begin()); }

void Aead::seal(const Nonce& nonce, wire::Bytes associated, wire::Bytes text,
                std::byte* out) const {
  openssl_gcm::seal(schedule_.data(), nonce, associated, text, out);
}

bool Aead::open(const Nonce& nonce, wire::Bytes associated, wire::Bytes sealed,
                std::byte* out) const {
  return openssl_gcm::open(schedule_.data(), nonce, associated, sealed, out);
}

}  // namespace txtriage::sealing
