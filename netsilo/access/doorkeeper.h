// Tells a running server who its users are, and keeps them and its certificates as the files say.
#pragma once

#include <list>
#include <thread>

#include "netsilo/access/users.h"
#include "netsilo/access/watched_files.h"
#include "netsilo/server/server.h"

namespace txtriage {

class Doorkeeper {
 public:
  using Log = std::function<void(const std::string&)>;

  /// Make it before connections are restored. Without a path, everybody is nobody, and welcome.
  /// Throws std::invalid_argument if the file is bad.
  Doorkeeper(Server& server, const std::string& users_path, bool has_client_ca, Log log);

  /// Nothing if the credentials are no user's, which is counted. A password counts for more than a
  /// certificate. It is slow, so any thread but a worker's may call it.
  std::optional<UserId> authenticate(const std::string& certificate_name, const std::string& user,
                                     std::string_view password);

  /// Has a thread of its own call `load` whenever the files have changed. `what` is a plural.
  void watch(const std::string& what, std::vector<std::string> paths, std::function<void()> load);

  /// Loads everything now. Throws std::invalid_argument for what is bad, having loaded the rest.
  void reload();

  /// After it, no `load` is called unasked.
  void stop_watching() { watcher_ = {}; }

 private:
  struct Watched {
    std::string what;
    WatchedFiles files;
  };

  void load_users(const std::string& path);
  std::string load(Watched& watched);
  void keep_watch(const std::stop_token& stop);

  Server& server_;
  const bool has_client_ca_;
  const Log log_;

  std::mutex users_mutex_;
  std::shared_ptr<const Users> users_;

  std::mutex watched_mutex_;
  std::list<Watched> watched_;
  std::jthread watcher_;
};

}  // namespace txtriage
