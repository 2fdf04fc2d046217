// Files whose every failure is a std::runtime_error that names the path and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

#include "netsilo/engine/procedure.h"

namespace txtriage::engine {

/// Reports the current `errno`.
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path);

class File {
 public:
  /// Takes the flags of open(2).
  File(std::filesystem::path path, int flags);
  ~File();
  File(File&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(path_, other.path_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }

  void write_at(std::uint64_t offset, Bytes bytes) const;
  void truncate(std::uint64_t bytes) const;
  void start_writing_out() const;
  void sync() const;

  /// Lets the kernel reuse the memory that caches these bytes, which must be synced.
  void forget(std::uint64_t offset, std::uint64_t bytes) const;

  void rename(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// Freeing a large file at once can hold up the disk, and so the log, for a tenth of a second.
/// It reports no failure: a file that stays only takes room.
void remove_gradually(const std::filesystem::path& path);

/// A whole file, read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

}  // namespace txtriage::engine
