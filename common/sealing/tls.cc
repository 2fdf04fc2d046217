#include "sealing/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

namespace txtriage::sealing {
namespace {

/// The first cause in OpenSSL's queue, which is then emptied.
std::string last_reason() {
  const unsigned long error = ERR_peek_error();
  const char* const reason = ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error))
                                                     : ERR_reason_error_string(error);
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection ended";
}

/// Why OpenSSL would not take a file. Its own words for the usual mistakes tell a user nothing.
std::string fault_of_file() {
  const unsigned long error = ERR_peek_error();
  const auto is = [&](int library, int reason) {
    return ERR_GET_LIB(error) == library && ERR_GET_REASON(error) == reason;
  };
  const std::string reason = last_reason();
  if (ERR_GET_REASON(error) == ERR_R_INTERRUPTED_OR_CANCELLED) {
    return "it is encrypted. `openssl pkey` decrypts it";
  }
  if (is(ERR_LIB_PEM, PEM_R_NO_START_LINE) || is(ERR_LIB_OSSL_DECODER, ERR_R_UNSUPPORTED) ||
      is(ERR_LIB_X509, X509_R_NO_CERTIFICATE_OR_CRL_FOUND)) {
    return "it holds none in PEM form, as ASCII or UTF-8";
  }
  if (is(ERR_LIB_X509, X509_R_KEY_VALUES_MISMATCH) ||
      is(ERR_LIB_SSL, SSL_R_NO_CERTIFICATE_ASSIGNED)) {
    return "it is not the key of the first certificate there";
  }
  return reason;
}

void require_file(int result, const std::string& what, const std::string& path) {
  if (result != 1)
    throw std::invalid_argument("cannot use " + path + " as " + what + ": " + fault_of_file());
}

/// Throws if the first cause in OpenSSL's queue is a missing or refused certificate.
void throw_if_about_certificate() {
  const unsigned long error = ERR_peek_error();
  if (ERR_GET_LIB(error) != ERR_LIB_SSL) return;
  switch (ERR_GET_REASON(error)) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      throw CertificateError(last_reason());
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
      ERR_clear_error();
      throw CertificateError("it requires a client's certificate");
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:  // A signature does not hold.
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
      throw CertificateError("our certificate was refused: " + last_reason());
    default:
      return;
  }
}

/// OpenSSL's own writer for sockets raises SIGPIPE, which a library must not do to its program.
const BIO_METHOD* quiet_writer() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_FILTER, "quiet writer");
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int count) {
      const auto socket = static_cast<int>(BIO_get_fd(BIO_next(bio), nullptr));
      const auto sent = static_cast<int>(send(socket, bytes, count, MSG_NOSIGNAL));
      BIO_clear_retry_flags(bio);
      if (sent < 0 && BIO_sock_should_retry(sent) != 0) BIO_set_retry_write(bio);
      return sent;
    });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH; });
    return made;
  }();
  return method;
}

}  // namespace

TlsContext::TlsContext(TlsRole role, TlsFiles files, bool requires_peer)
    : role_(role), files_(std::move(files)), requires_peer_(requires_peer) {
  if (files_.certificate.empty() != files_.key.empty()) {
    throw std::invalid_argument("a certificate and its key go together: give both");
  }
  for (const std::string& path : {files_.ca, files_.certificate, files_.key}) {
    // Any other complaint would quote the key.
    if (path.find("-----BEGIN") == std::string::npos) continue;
    throw std::invalid_argument("a certificate or key is given as text: give its file's path");
  }
  if (role == TlsRole::kServer && requires_peer && files_.ca.empty()) {
    throw std::invalid_argument("clients' certificates cannot be required without a CA");
  }
  reload();
}

void TlsContext::reload() {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> fresh(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = fresh.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1) {
    throw TlsError("cannot set up TLS 1.3: " + last_reason());
  }
  // A resumed session would outlast its certificate.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // An encrypted key is refused. OpenSSL would ask the terminal for its passphrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  if (!files_.certificate.empty()) {
    require_file(SSL_CTX_use_certificate_chain_file(context, files_.certificate.c_str()),
                 "a certificate", files_.certificate);
    if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0) {
      throw std::invalid_argument("the certificate " + files_.certificate + " has expired");
    }
    const std::string what = "the key of " + files_.certificate;
    require_file(SSL_CTX_use_PrivateKey_file(context, files_.key.c_str(), SSL_FILETYPE_PEM), what,
                 files_.key);
    require_file(SSL_CTX_check_private_key(context), what, files_.key);
  }
  if (!files_.ca.empty()) {
    require_file(SSL_CTX_load_verify_file(context, files_.ca.c_str()), "a CA", files_.ca);
  } else if (role_ == TlsRole::kClient) {
    require_file(SSL_CTX_set_default_verify_paths(context), "CAs", "the system's certificates");
  }
  if (role_ == TlsRole::kClient || !files_.ca.empty()) {
    SSL_CTX_set_verify(
        context, SSL_VERIFY_PEER | (requires_peer_ ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
  }
  const std::lock_guard lock(mutex_);
  current_ = std::move(fresh);
}

TlsStream::TlsStream(const TlsContext& context, FileDescriptor socket,
                     const std::string& server_name)
    : socket_(std::move(socket)),
      ssl_(nullptr, SSL_free),
      server_name_(server_name),
      events_(POLLIN) {
  {
    const std::lock_guard lock(context.mutex_);
    ssl_.reset(SSL_new(context.current_.get()));
  }
  SSL* const ssl = ssl_.get();
  if (ssl == nullptr || SSL_set_rfd(ssl, fd()) != 1) throw std::bad_alloc();
  SSL_set0_wbio(ssl, BIO_push(BIO_new(quiet_writer()), BIO_new_socket(fd(), BIO_NOCLOSE)));
  if (context.role_ == TlsRole::kServer) {
    SSL_set_accept_state(ssl);
    return;
  }
  SSL_set_connect_state(ssl);
  // A user's certificate has the user's name as its subject, and must not pass for a server's.
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  if (server_name.empty() || SSL_set1_host(ssl, server_name.c_str()) != 1) {
    throw std::invalid_argument("'" + server_name + "' cannot be the name of a server");
  }
}

bool TlsStream::handshake() {
  ERR_clear_error();
  return succeeded(SSL_do_handshake(ssl_.get()));
}

std::size_t TlsStream::read(std::span<std::byte> out) {
  ERR_clear_error();
  std::size_t count = 0;
  return succeeded(SSL_read_ex(ssl_.get(), out.data(), out.size(), &count)) ? count : 0;
}

std::size_t TlsStream::write(wire::Bytes bytes) {
  ERR_clear_error();
  std::size_t count = 0;
  return succeeded(SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count)) ? count : 0;
}

bool TlsStream::succeeded(int result) {
  const int system_error = errno;
  const int error = SSL_get_error(ssl_.get(), result);
  events_ = error == SSL_ERROR_WANT_WRITE ? POLLOUT : POLLIN;
  if (error == SSL_ERROR_NONE) return true;
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return false;
  if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    ERR_clear_error();
    const bool misnamed =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    throw CertificateError(std::string("its certificate is not trusted: ") +
                           X509_verify_cert_error_string(verdict) +
                           (misnamed ? ", as it does not name " + server_name_ : ""));
  }
  throw_if_about_certificate();
  const bool by_system = error == SSL_ERROR_SYSCALL && ERR_peek_error() == 0 && system_error != 0;
  throw TlsError(by_system ? std::strerror(system_error) : last_reason());
}

void TlsStream::export_keys(std::string_view label, wire::Bytes context,
                            std::span<std::byte> out) const {
  if (SSL_export_keying_material(ssl_.get(), reinterpret_cast<unsigned char*>(out.data()),
                                 out.size(), label.data(), label.size(),
                                 reinterpret_cast<const unsigned char*>(context.data()),
                                 context.size(), 1) != 1) {
    throw TlsError("cannot export keys: " + last_reason());
  }
}

bool TlsStream::peer_has_certificate() const {
  return SSL_get0_peer_certificate(ssl_.get()) != nullptr;
}

std::string TlsStream::peer_name() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr) return {};
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0) return {};
  unsigned char* text = nullptr;
  const int bytes =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  if (bytes < 0) return {};
  std::string name(text, text + bytes);
  OPENSSL_free(text);
  return name;
}

bool TlsStream::peer_is(const std::string& name) const {
  X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
  return certificate != nullptr &&
         (X509_check_ip_asc(certificate, name.c_str(), 0) == 1 ||
          X509_check_host(certificate, name.data(), name.size(),
                          X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) == 1);
}

}  // namespace txtriage::sealing
