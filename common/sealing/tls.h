// TLS 1.3 over a non-blocking socket, by OpenSSL.
#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "plumbing/file_descriptor.h"
#include "wire/bytes.h"

struct ssl_ctx_st;
struct ssl_st;

namespace txtriage::sealing {

/// The stream is of no more use.
struct TlsError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One end does not accept the other's certificate, so trying again will not help.
struct CertificateError : TlsError {
  using TlsError::TlsError;
};

enum class TlsRole : std::uint8_t { kClient, kServer };

/// Paths of PEM files.
struct TlsFiles {
  /// Who may sign the peer's certificate. Without it, a client trusts whom the system does, and a
  /// server asks for no certificate.
  std::string ca{};
  std::string certificate{};  ///< With any intermediates. A client may have none.
  std::string key{};
};

/// What all streams of one end share. Any thread may use it.
class TlsContext {
 public:
  /// With `requires_peer`, a server refuses a client that shows no certificate. Throws
  /// std::invalid_argument, which names the file.
  TlsContext(TlsRole role, TlsFiles files, bool requires_peer = false);

  /// Reads the files again, for the streams to come. If it throws, the old ones stay in use.
  void reload();

 private:
  friend class TlsStream;

  const TlsRole role_;
  const TlsFiles files_;
  const bool requires_peer_;
  mutable std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> current_;
};

/// No call waits, and each may throw TlsError. After one that got nowhere, poll `fd` for `events`.
class TlsStream {
 public:
  /// A client gives the DNS name or IP address that the server's certificate must have.
  TlsStream(const TlsContext& context, FileDescriptor socket, const std::string& server_name = {});

  /// Returns whether the handshake is complete. A client learns only from its first `read` that
  /// the server has refused its certificate.
  bool handshake();

  /// These return how many bytes they moved. The stream's end is a TlsError.
  std::size_t read(std::span<std::byte> out);
  std::size_t write(wire::Bytes bytes);

  int fd() const { return socket_.get(); }
  short events() const { return events_; }

  /// Fills `out` with secrets that only the two ends of this stream can derive (RFC 8446, 7.5).
  void export_keys(std::string_view label, wire::Bytes context, std::span<std::byte> out) const;

  bool peer_has_certificate() const;

  /// The common name of the peer's certificate. Empty unless it has exactly one.
  std::string peer_name() const;

  /// Whether the peer's certificate is for this DNS name or IP address.
  bool peer_is(const std::string& name) const;

 private:
  bool succeeded(int result);

  FileDescriptor socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  std::string server_name_;
  short events_;
};

}  // namespace txtriage::sealing
