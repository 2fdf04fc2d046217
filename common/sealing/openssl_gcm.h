// Aead's two operations on OpenSSL, which runs on every processor.
#pragma once

#include "sealing/aead.h"

namespace txtriage::sealing::openssl_gcm {

void seal(const std::byte* key, const Nonce& nonce, wire::Bytes associated, wire::Bytes text,
          std::byte* out);

[[nodiscard]] bool open(const std::byte* key, const Nonce& nonce, wire::Bytes associated,
                        wire::Bytes sealed, std::byte* out);

}  // namespace txtriage::sealing::openssl_gcm
