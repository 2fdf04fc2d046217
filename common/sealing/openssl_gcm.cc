#include "sealing/openssl_gcm.h"

#include <openssl/evp.h>

#include <memory>
#include <stdexcept>

namespace txtriage::sealing::openssl_gcm {
namespace {

const unsigned char* octets(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

void require(int result) {
  if (result != 1) throw std::runtime_error("OpenSSL cannot do AES-128-GCM");
}

/// Runs the cipher over `input`, and leaves the tag to the caller.
EVP_CIPHER_CTX* transform(bool encrypts, const std::byte* key, const Nonce& nonce,
                          wire::Bytes associated, wire::Bytes input, std::byte* out) {
  // Threads cannot share a context, so each has one for all keys.
  thread_local const auto context = [] {
    std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> made(EVP_CIPHER_CTX_new(),
                                                                    EVP_CIPHER_CTX_free);
    require(made && EVP_CipherInit_ex(made.get(), EVP_aes_128_gcm(), nullptr, nullptr, nullptr, 1));
    return made;
  }();
  EVP_CIPHER_CTX* const cipher = context.get();
  int written = 0;
  require(EVP_CipherInit_ex(cipher, nullptr, nullptr, octets(key), octets(nonce.data()), encrypts));
  if (!associated.empty()) {
    require(EVP_CipherUpdate(cipher, nullptr, &written, octets(associated.data()),
                             static_cast<int>(associated.size())));
  }
  if (!input.empty()) {
    require(EVP_CipherUpdate(cipher, reinterpret_cast<unsigned char*>(out), &written,
                             octets(input.data()), static_cast<int>(input.size())));
  }
  return cipher;
}

/// GCM has nothing left to write at its end.
int finish(EVP_CIPHER_CTX* cipher) {
  unsigned char nothing = 0;
  int written = 0;
  return EVP_CipherFinal_ex(cipher, &nothing, &written);
}

}  // namespace

void seal(const std::byte* key, const Nonce& nonce, wire::Bytes associated, wire::Bytes text,
          std::byte* out) {
  EVP_CIPHER_CTX* const cipher = transform(true, key, nonce, associated, text, out);
  require(finish(cipher));
  require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, kTagBytes, out + text.size()));
}

bool open(const std::byte* key, const Nonce& nonce, wire::Bytes associated, wire::Bytes sealed,
          std::byte* out) {
  if (sealed.size() < kTagBytes) return false;
  auto tag = wire::load<std::array<std::byte, kTagBytes>>(sealed.last(kTagBytes).data());
  EVP_CIPHER_CTX* const cipher =
      transform(false, key, nonce, associated, sealed.first(sealed.size() - kTagBytes), out);
  require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()));
  return finish(cipher) == 1;
}

}  // namespace txtriage::sealing::openssl_gcm
