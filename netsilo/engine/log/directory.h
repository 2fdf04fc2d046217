// The data directory: its lock, the names of its files, and their headers and frames.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "netsilo/engine/log/file.h"
#include "netsilo/engine/log/format.h"

namespace txtriage::engine {

/// Checkpoint n and the segments from n on make up the database.
enum class FileKind : std::uint8_t { kSegment, kCheckpoint };

struct LogPosition {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;

  auto operator<=>(const LogPosition&) const = default;
};

class FrameWriter {
 public:
  FrameWriter(File file, const FileHeader& header, std::uint64_t size)
      : file_(std::move(file)), header_(header), size_(size) {}

  void append(Epoch epoch, Bytes payload, bool ends_checkpoint = false);

  /// Also drops what is synced from the page cache. It is not read again, and would crowd it.
  void sync();

  File& file() { return file_; }
  std::uint64_t number() const { return header_.number; }
  std::uint64_t size() const { return size_; }

 private:
  File file_;
  FileHeader header_;
  std::uint64_t size_;
  std::uint64_t forgotten_bytes_ = 0;
};

struct Frame {
  FrameHeader header;
  Bytes payload;
};

class FrameReader {
 public:
  /// Throws if the header is damaged or of another format version.
  explicit FrameReader(std::filesystem::path path);

  const FileHeader& header() const { return header_; }
  const std::string& description() const { return description_; }
  std::uint64_t offset() const { return offset_; }
  bool at_end() const { return offset_ == file_.bytes().size(); }

  /// Returns nothing, and stays where it is, at the end and at a frame that is torn or damaged.
  std::optional<Frame> next();

  /// Whether a frame begins anywhere after the one that `next` stopped at.
  bool has_later_frame() const;

  [[noreturn]] void throw_damaged(const std::string& reason) const;

 private:
  std::optional<FrameHeader> frame_header_at(std::uint64_t offset) const;

  std::filesystem::path path_;
  MappedFile file_;
  FileHeader header_;
  std::string description_;
  std::uint64_t offset_ = 0;
};

class Directory {
 public:
  /// Creates the directory if need be, and locks it for as long as this object lives.
  Directory(const std::filesystem::path& path, std::string description, std::uint64_t schema_hash);

  std::filesystem::path path_of(FileKind kind, std::uint64_t number) const;

  /// The numbers of the files of a kind, ascending.
  std::vector<std::uint64_t> list(FileKind kind) const;

  /// Throws unless the file is what its name says, of this workload, and of the same database as
  /// the files that were admitted before it.
  void admit(const FrameReader& file, std::uint64_t number);

  /// Starts a file under a temporary name. Until `publish`, a crash leaves no trace of it.
  FrameWriter create(FileKind kind, std::uint64_t number, std::uint64_t previous_bytes = 0) const;
  void publish(FileKind kind, FrameWriter& writer) const;

  /// Removes what checkpoint `number` makes needless, and any unfinished checkpoint.
  void remove_before(std::uint64_t number) const;

  /// How far the log has been acknowledged, at least. It tells a torn tail from a lost one. It is
  /// written after the log is synced and never synced itself, so it can only be behind.
  void mark_acknowledged(LogPosition position);
  LogPosition acknowledged() const;
  std::filesystem::path mark_path() const { return directory_.path() / "acknowledged"; }

 private:
  std::filesystem::path temporary_path(FileKind kind) const;

  File directory_;
  std::optional<File> mark_;
  std::string description_;
  std::uint64_t schema_hash_;
  std::uint64_t database_id_;
  bool admitted_any_ = false;
};

}  // namespace txtriage::engine
