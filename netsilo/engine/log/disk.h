// All that the log asks of a file system, so that a model can stand in for it.
//
// Every failure is a std::runtime_error that names the path and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "netsilo/engine/procedure.h"

namespace txtriage::engine {

/// Reports the current `errno`.
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path);

class File {
 public:
  virtual ~File() = default;

  virtual std::uint64_t size() const = 0;

  /// Fills all of `room`, from the page cache where that has the bytes.
  virtual void read_at(std::uint64_t offset, std::span<std::byte> room) = 0;
  virtual void write_at(std::uint64_t offset, Bytes bytes) = 0;
  virtual void truncate(std::uint64_t bytes) = 0;

  /// When it fails, Linux marks the pages clean. They can still be read, and the next sync, by any
  /// process, succeeds without writing them.
  virtual void sync() = 0;

  /// Hints: to start on what `sync` will wait for, and that these synced bytes are not read again.
  virtual void start_writing_out() {}
  virtual void forget(std::uint64_t /*offset*/, std::uint64_t /*bytes*/) {}
};

class Disk {
 public:
  using Path = std::filesystem::path;

  enum class Access : std::uint8_t { kRead, kWrite, kStartEmpty };

  virtual ~Disk() = default;

  virtual std::unique_ptr<File> open(const Path& path, Access access) = 0;
  virtual void rename(const Path& from, const Path& to) = 0;

  /// It reports no failure: a file that stays only takes room.
  virtual void remove(const Path& path) = 0;

  /// Creates the directory if need be, and keeps other servers out while the result lives.
  virtual std::unique_ptr<File> lock(const Path& directory) = 0;
  virtual std::vector<std::string> list(const Path& directory) = 0;

  /// These make the names in a directory durable, and the names that lead to it.
  virtual void sync_names_in(const Path& directory) = 0;
  virtual void sync_way_to(const Path& directory) = 0;
};

/// This machine's files.
Disk& real_disk();

}  // namespace txtriage::engine
