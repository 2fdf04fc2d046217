#include "netsilo/engine/log/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <random>

namespace txtriage::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNumberDigits = 8;
constexpr std::uint64_t kForgetBytes = std::uint64_t{2} << 20;
constexpr std::uint64_t kPieceBytes = std::uint64_t{1} << 20;

struct Mark {
  LogPosition position;
  std::uint64_t checksum;
};

std::string prefix_of(FileKind kind) { return kind == FileKind::kSegment ? "log-" : "checkpoint-"; }

std::uint64_t frame_seed(const FileHeader& file, std::uint64_t offset) {
  return checksum(bytes_of(LogPosition{file.number, offset}), file.database_id);
}

std::uint64_t file_checksum(const FileHeader& header, const std::string& description) {
  return header_checksum(header, checksum(std::as_bytes(std::span(description))));
}

void sync_directory(const File& directory) {
  if (fsync(directory.descriptor()) != 0) throw_file_error("sync", directory.path());
}

File open_locked(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error))
    sync_directory(File(path / "..", O_RDONLY | O_DIRECTORY));
  if (error) {
    errno = error.value();
    throw_file_error("create the data directory", path);
  }
  File directory(path, O_RDONLY | O_DIRECTORY);
  if (flock(directory.descriptor(), LOCK_EX | LOCK_NB) == 0) return directory;
  if (errno != EWOULDBLOCK) throw_file_error("lock", path);
  throw std::runtime_error("Another server is using the data directory " + path.string() +
                           ". Stop it, or choose another directory.");
}

std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace

void FrameWriter::append(Epoch epoch, Bytes payload, bool ends_checkpoint) {
  FrameHeader header{.ends_checkpoint = ends_checkpoint,
                     .epoch = epoch,
                     .payload_bytes = payload.size(),
                     .payload_checksum = checksum(payload)};
  header.checksum = header_checksum(header, frame_seed(header_, size_));
  file_.write_at(size_, bytes_of(header));
  size_ += sizeof header;
  // The disk takes one piece while the kernel copies the next.
  while (!payload.empty()) {
    const Bytes piece = payload.first(std::min(payload.size(), kPieceBytes - size_ % kPieceBytes));
    file_.write_at(size_, piece);
    file_.start_writing_out();
    size_ += piece.size();
    payload = payload.subspan(piece.size());
  }
}

void FrameWriter::sync() {
  file_.sync();
  // The page that the next frame starts in stays, or it would have to be read back.
  const std::uint64_t end = size_ - size_ % kForgetBytes;
  if (end == forgotten_bytes_) return;
  file_.forget(forgotten_bytes_, end - forgotten_bytes_);
  forgotten_bytes_ = end;
}

FrameReader::FrameReader(fs::path path) : path_(std::move(path)), file_(path_) {
  Reader reader(file_.bytes());
  if (reader.rest().size() < sizeof header_) throw_damaged("its header is cut short");
  header_ = reader.take<FileHeader>();
  if (header_.magic != kFileMagic) throw_damaged("it is not a NetSilo file");
  if (header_.version != kFormatVersion) {
    throw std::runtime_error(path_.string() + " has format version " +
                             std::to_string(header_.version) + ", and this server reads version " +
                             std::to_string(kFormatVersion) + ". Use the release that wrote it.");
  }
  if (reader.rest().size() < header_.description_bytes) throw_damaged("its header is cut short");
  description_.assign(reinterpret_cast<const char*>(reader.rest().data()),
                      header_.description_bytes);
  if (header_.checksum != file_checksum(header_, description_)) {
    throw_damaged("its header fails its checksum");
  }
  offset_ = sizeof header_ + description_.size();
}

std::optional<FrameHeader> FrameReader::frame_header_at(std::uint64_t offset) const {
  Reader reader(file_.bytes().subspan(offset));
  if (reader.rest().size() < sizeof(FrameHeader)) return std::nullopt;
  const auto frame = reader.take<FrameHeader>();
  const bool valid = frame.magic == kFrameMagic &&
                     frame.checksum == header_checksum(frame, frame_seed(header_, offset));
  return valid ? std::optional(frame) : std::nullopt;
}

std::optional<Frame> FrameReader::next() {
  const std::optional<FrameHeader> frame = frame_header_at(offset_);
  if (!frame) return std::nullopt;
  const Bytes rest = file_.bytes().subspan(offset_ + sizeof(FrameHeader));
  if (frame->payload_bytes > rest.size()) return std::nullopt;
  const Bytes payload = rest.first(frame->payload_bytes);
  if (frame->payload_checksum != checksum(payload)) return std::nullopt;
  offset_ += sizeof(FrameHeader) + payload.size();
  return Frame{*frame, payload};
}

bool FrameReader::has_later_frame() const {
  for (std::uint64_t offset = offset_ + 1; offset < file_.bytes().size(); ++offset) {
    if (frame_header_at(offset)) return true;
  }
  return false;
}

void FrameReader::throw_damaged(const std::string& reason) const {
  throw std::runtime_error(path_.string() + " is damaged at byte " + std::to_string(offset_) +
                           ": " + reason +
                           ". Nothing was changed. Restore the directory from a copy.");
}

Directory::Directory(const fs::path& path, std::string description, std::uint64_t schema_hash)
    : directory_(open_locked(path)),
      description_(std::move(description)),
      schema_hash_(schema_hash),
      database_id_(random_id()) {}

fs::path Directory::path_of(FileKind kind, std::uint64_t number) const {
  const std::string digits = std::to_string(number);
  const std::string zeros(kNumberDigits - std::min(kNumberDigits, digits.size()), '0');
  return directory_.path() / (prefix_of(kind) + zeros + digits);
}

fs::path Directory::temporary_path(FileKind kind) const {
  return directory_.path() / (prefix_of(kind) + "unfinished");
}

std::vector<std::uint64_t> Directory::list(FileKind kind) const {
  const std::string prefix = prefix_of(kind);
  std::vector<std::uint64_t> numbers;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_.path())) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix)) continue;
    std::uint64_t number = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    if (path_of(kind, number).filename() == name) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void Directory::admit(const FrameReader& file, std::uint64_t number) {
  if (file.header().number != number) file.throw_damaged("it was written under another name");
  if (admitted_any_ && file.header().database_id != database_id_) {
    file.throw_damaged("it belongs to another database");
  }
  if (file.description() != description_ || file.header().schema_hash != schema_hash_) {
    const std::string wanted =
        file.description() == description_ ? "with other tables" : "not \"" + description_ + "\"";
    throw std::runtime_error("The data directory " + directory_.path().string() + " holds \"" +
                             file.description() + "\", " + wanted +
                             ". Run the workload that made it, or choose another directory.");
  }
  database_id_ = file.header().database_id;
  admitted_any_ = true;
}

FrameWriter Directory::create(FileKind kind, std::uint64_t number,
                              std::uint64_t previous_bytes) const {
  FileHeader header{.description_bytes = static_cast<std::uint32_t>(description_.size()),
                    .database_id = database_id_,
                    .schema_hash = schema_hash_,
                    .number = number,
                    .previous_bytes = previous_bytes};
  header.checksum = file_checksum(header, description_);
  File file(temporary_path(kind), O_WRONLY | O_CREAT | O_TRUNC);
  file.write_at(0, bytes_of(header));
  file.write_at(sizeof header, std::as_bytes(std::span(description_)));
  return {std::move(file), header, sizeof header + description_.size()};
}

void Directory::publish(FileKind kind, FrameWriter& writer) const {
  writer.sync();
  writer.file().rename(path_of(kind, writer.number()));
  sync_directory(directory_);
}

void Directory::remove_before(std::uint64_t number) const {
  // A killed server may have renamed the checkpoint without syncing that.
  sync_directory(directory_);
  remove_gradually(temporary_path(FileKind::kCheckpoint));
  for (const FileKind kind : {FileKind::kCheckpoint, FileKind::kSegment}) {
    for (const std::uint64_t old : list(kind)) {
      if (old < number) remove_gradually(path_of(kind, old));
    }
  }
}

void Directory::mark_acknowledged(LogPosition position) {
  if (!mark_) mark_.emplace(mark_path(), O_WRONLY | O_CREAT);
  Mark mark{position, 0};
  mark.checksum = header_checksum(mark, 0);
  mark_->write_at(0, bytes_of(mark));
}

LogPosition Directory::acknowledged() const {
  if (!fs::exists(mark_path())) return {};
  const MappedFile file(mark_path());
  if (file.bytes().size() < sizeof(Mark)) return {};
  const auto mark = Reader(file.bytes()).take<Mark>();
  return mark.checksum == header_checksum(mark, 0) ? mark.position : LogPosition{};
}

}  // namespace txtriage::engine
