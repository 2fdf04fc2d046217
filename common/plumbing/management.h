// The management socket of a native program: newline-delimited JSON on a Unix socket.
//
//   ManagementSocket management(path);
//   management.on("status", [&](const Json&) { return Json{{"packets", packets.load()}}; });
//   management.listen();
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace txtriage {

using Json = nlohmann::json;

/// The open end of a request that is answered with many objects.
class ManagementStream {
 public:
  explicit ManagementStream(int fd) : fd_(fd) {}

  /// Returns false if the peer has gone, or has read nothing for ten seconds.
  bool send(const Json& message) const;

  /// False once the peer has gone or the socket is closing. A handler must then return.
  bool open() const;

 private:
  int fd_;
};

/// Each peer has a thread, so handlers may block, and may run at the same time. What a handler
/// throws is sent as {"error": what()}.
class ManagementSocket {
 public:
  using Handler = std::function<Json(const Json& request)>;
  using StreamHandler = std::function<void(const Json& request, const ManagementStream& stream)>;

  explicit ManagementSocket(std::string path);

  /// Disconnects the peers, waits for running handlers, and removes the socket's file.
  ~ManagementSocket();

  /// Handlers are added before `listen`.
  void on(const std::string& op, Handler handler);
  void on_stream(const std::string& op, StreamHandler handler);

  /// Creates the socket with mode 0600, in place of one that a dead program left. Throws if it
  /// cannot, or if a live program has it.
  void listen();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

/// A field that must be a number in a range. Throws std::invalid_argument, naming both.
double number_in(const Json& request, const std::string& field, double fallback, double least,
                 double most);

}  // namespace txtriage
