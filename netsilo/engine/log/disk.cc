#include "netsilo/engine/log/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace txtriage::engine {
namespace {

class RealFile final : public File {
 public:
  /// Takes the flags of open(2). It does not wait for a pipe that has a file's name.
  RealFile(std::filesystem::path path, int flags)
      : path_(std::move(path)),
        descriptor_(::open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0600)) {
    if (descriptor_ < 0) throw_file_error("open", path_);
  }
  ~RealFile() override { close(descriptor_); }
  RealFile(const RealFile&) = delete;
  RealFile& operator=(const RealFile&) = delete;

  int descriptor() const { return descriptor_; }

  struct stat status() const {
    struct stat found{};
    if (fstat(descriptor_, &found) != 0) fail("read");
    return found;
  }

  std::uint64_t size() const override { return status().st_size; }

  void read_at(std::uint64_t offset, std::span<std::byte> room) override {
    while (!room.empty()) {
      const ssize_t got = pread(descriptor_, room.data(), room.size(), static_cast<off_t>(offset));
      if (got < 0 && errno == EINTR) continue;
      if (got == 0) errno = ENODATA;
      if (got <= 0) fail("read");
      room = room.subspan(static_cast<std::size_t>(got));
      offset += static_cast<std::uint64_t>(got);
    }
  }

  void write_at(std::uint64_t offset, Bytes bytes) override {
    while (!bytes.empty()) {
      const ssize_t written =
          pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) fail("write");
      bytes = bytes.subspan(static_cast<std::size_t>(written));
      offset += static_cast<std::uint64_t>(written);
    }
  }

  void truncate(std::uint64_t bytes) override {
    if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail("truncate");
  }

  void sync() override {
    if (fdatasync(descriptor_) != 0) fail("sync");
  }

  void sync_names() const {
    if (fsync(descriptor_) != 0) fail("sync");
  }

  void start_writing_out() override { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

  void forget(std::uint64_t offset, std::uint64_t bytes) override {
    posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  POSIX_FADV_DONTNEED);
  }

 private:
  /// A file gets its real name while it is open, and the kernel knows that name.
  [[noreturn]] void fail(std::string_view action) const {
    const int cause = errno;
    std::error_code unknown;
    const auto now =
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor_), unknown);
    errno = cause;
    throw_file_error(action, unknown ? path_ : now);
  }

  const std::filesystem::path path_;
  const int descriptor_;
};

class RealDisk final : public Disk {
 public:
  std::unique_ptr<File> open(const Path& path, Access access) override {
    const int to_write = access == Access::kStartEmpty ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY;
    return std::make_unique<RealFile>(path, access == Access::kRead ? O_RDONLY : to_write);
  }

  void rename(const Path& from, const Path& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) throw_file_error("rename", from);
  }

  // Freeing a large file at once can hold up the disk, and so the log, for a tenth of a second.
  void remove(const Path& path) override {
    constexpr off_t kStepBytes = off_t{8} << 20;
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    unlink(path.c_str());
    if (descriptor < 0) return;
    // Another link to the file may be somebody's backup.
    if (struct stat status{}; fstat(descriptor, &status) == 0 && status.st_nlink == 0) {
      for (off_t left = status.st_size - kStepBytes; left > 0; left -= kStepBytes) {
        if (ftruncate(descriptor, left) != 0) break;
      }
    }
    close(descriptor);
  }

  std::unique_ptr<File> lock(const Path& directory) override {
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    if (error) {
      errno = error.value();
      throw_file_error("create the data directory", directory);
    }
    auto held = std::make_unique<RealFile>(directory, O_RDONLY | O_DIRECTORY);
    if (flock(held->descriptor(), LOCK_EX | LOCK_NB) == 0) return held;
    if (errno != EWOULDBLOCK) throw_file_error("lock", directory);
    throw std::runtime_error("Another server is using the data directory " + directory.string() +
                             ". Stop it, or choose another directory.");
  }

  std::vector<std::string> list(const Path& directory) override {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(directory)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  void sync_names_in(const Path& directory) override {
    RealFile(directory, O_RDONLY | O_DIRECTORY).sync_names();
  }

  // It stops at a mount point, and at a directory that is not ours to read: neither is new.
  void sync_way_to(const Path& directory) override {
    const dev_t device = RealFile(directory, O_RDONLY | O_DIRECTORY).status().st_dev;
    for (Path path = std::filesystem::canonical(directory); path.has_relative_path();) {
      path = path.parent_path();
      if (access(path.c_str(), R_OK) != 0) return;
      const RealFile parent(path, O_RDONLY | O_DIRECTORY);
      if (parent.status().st_dev != device) return;
      parent.sync_names();
    }
  }
};

}  // namespace

void throw_file_error(std::string_view action, const std::filesystem::path& path) {
  const int error = errno;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw std::runtime_error(
      "Cannot " + std::string(action) + " " + path.string() + ": " +
      std::generic_category().message(error) + "." +
      (full ? " Make room and start again: nothing that was acknowledged is lost." : ""));
}

Disk& real_disk() {
  static RealDisk disk;
  return disk;
}

}  // namespace txtriage::engine
