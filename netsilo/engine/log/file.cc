#include "netsilo/engine/log/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace txtriage::engine {

void throw_file_error(std::string_view action, const std::filesystem::path& path) {
  const int error = errno;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw std::runtime_error(
      "Cannot " + std::string(action) + " " + path.string() + ": " +
      std::generic_category().message(error) + "." +
      (full ? " Make room and start again: nothing that was acknowledged is lost." : ""));
}

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0600)) {
  if (descriptor_ < 0) throw_file_error("open", path_);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::write_at(std::uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw_file_error("write", path_);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

void File::truncate(std::uint64_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) throw_file_error("truncate", path_);
}

// Only a hint: `sync` reports what fails.
void File::start_writing_out() const { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

// A failure is never retried: the kernel may have dropped the dirty pages and would report success.
void File::sync() const {
  if (fdatasync(descriptor_) != 0) throw_file_error("sync", path_);
}

void File::forget(std::uint64_t offset, std::uint64_t bytes) const {
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                POSIX_FADV_DONTNEED);
}

void File::rename(const std::filesystem::path& path) {
  if (::rename(path_.c_str(), path.c_str()) != 0) throw_file_error("rename", path_);
  path_ = path;
}

void remove_gradually(const std::filesystem::path& path) {
  constexpr off_t kStepBytes = off_t{8} << 20;
  const int descriptor = open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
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

MappedFile::MappedFile(const std::filesystem::path& path) {
  const File file(path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) throw_file_error("read", path);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) throw_file_error("read", path);
  madvise(mapping, size, MADV_SEQUENTIAL);
  bytes_ = {static_cast<const std::byte*>(mapping), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace txtriage::engine
