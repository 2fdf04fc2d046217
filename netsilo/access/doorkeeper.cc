#include "netsilo/access/doorkeeper.h"

#include <csignal>

namespace txtriage {
namespace {

constexpr std::chrono::milliseconds kLookEvery{200};

}  // namespace

Doorkeeper::Doorkeeper(Server& server, const std::string& users_path, bool has_client_ca, Log log)
    : server_(server), has_client_ca_(has_client_ca), log_(std::move(log)) {
  if (users_path.empty()) return;
  if (server.options.sealing != Sealing::kRequired) {
    throw std::invalid_argument(
        server.options.sealing == Sealing::kOff
            ? "--users needs sealing: give --tls-certificate and --tls-key"
            : "--users cannot go with --sealing optional, which lets in anybody");
  }
  // Watched first, so that a change during the first reading is not missed.
  watch("users", {users_path}, [this, users_path] { load_users(users_path); });
  const std::lock_guard lock(watched_mutex_);
  load_users(users_path);
}

std::optional<UserId> Doorkeeper::authenticate(const std::string& certificate_name,
                                               const std::string& user, std::string_view password) {
  std::unique_lock lock(users_mutex_);
  const std::shared_ptr<const Users> users = users_;
  lock.unlock();
  if (users == nullptr) return 0;
  const std::optional<UserId> found =
      user.empty() ? users->by_certificate(certificate_name) : users->by_password(user, password);
  if (!found) ++server_.connections.access.denied;
  return found;
}

void Doorkeeper::watch(const std::string& what, std::vector<std::string> paths,
                       std::function<void()> load) {
  const std::lock_guard lock(watched_mutex_);
  watched_.push_back({what, {std::move(paths), std::move(load)}});
  if (!watcher_.joinable()) {
    watcher_ = std::jthread([this](const std::stop_token& stop) { keep_watch(stop); });
  }
}

void Doorkeeper::reload() {
  const std::lock_guard lock(watched_mutex_);
  std::string complaints;
  for (Watched& watched : watched_) {
    const std::string complaint = load(watched);
    complaints += (complaints.empty() || complaint.empty() ? "" : " ") + complaint;
  }
  if (!complaints.empty()) throw std::invalid_argument(complaints);
}

void Doorkeeper::load_users(const std::string& path) {
  std::vector<std::string> procedures;
  for (const ProcedureInfo& type : server_.catalog.types) procedures.push_back(type.name);
  const UsersFile file = read_users_file(path, procedures);
  for (const std::string& warning : file.warnings) log_(warning);
  const auto by_certificate = [](const User& user) { return !user.password; };
  if (!has_client_ca_ && std::ranges::any_of(file.users, by_certificate)) {
    log_("Warning: users who have a certificate cannot connect without --tls-client-ca.");
  }

  std::vector<Rights> rights;
  rights.reserve(file.users.size());
  for (const User& user : file.users) rights.push_back(user.rights);
  auto users = std::make_shared<const Users>(file.users);
  server_.connections.set_users(rights);
  const std::lock_guard lock(users_mutex_);
  users_ = std::move(users);
}

/// Returns the complaint, if there is one.
std::string Doorkeeper::load(Watched& watched) {
  const std::string why = watched.files.load();
  const std::string complaint =
      why.empty() ? "" : "Keeping the old " + watched.what + ": " + why + ".";
  log_(why.empty() ? "Loaded the " + watched.what + " again." : complaint);
  return complaint;
}

void Doorkeeper::keep_watch(const std::stop_token& stop) {
  // The program's signals are for its own threads.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  std::condition_variable_any never;
  std::unique_lock lock(watched_mutex_);
  while (!never.wait_for(lock, stop, kLookEvery, [&] { return stop.stop_requested(); })) {
    for (Watched& watched : watched_) {
      if (watched.files.have_settled()) load(watched);
    }
  }
}

}  // namespace txtriage
